package main

import (
	"context"
	"os"
	"sync/atomic"

	"github.com/remit/remit/internal/source"
)

// followTokenFile has each request carry the token that the file holds at that
// moment, so that a rotated token needs no restart. While the file is missing
// or empty, as it is when being replaced, the last token stays in use.
func followTokenFile(conn *source.Connection, file string) {
	if info, err := os.Stat(file); err != nil || !info.Mode().IsRegular() {
		return // A pipe can be read only once.
	}
	var last atomic.Pointer[string]
	last.Store(new(conn.Token))
	conn.Renew(func(context.Context) (string, error) {
		if token, err := readSecret("REMIT_TOKEN", file); err == nil {
			last.Store(&token)
		}
		return *last.Load(), nil
	})
}
