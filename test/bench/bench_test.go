package main

import (
	"testing"
)

// A race fails unless both sides have the same findings. Its times are not looked at.
func TestTheRacesAgreeWithTheStockDriver(t *testing.T) {
	b := &bench{seed: 1, shrink: 20}
	if err := b.run(t.Context(), "", "^(review|stream|reapply|pod-security|join-review)$"); err != nil {
		t.Fatal(err)
	}
}
