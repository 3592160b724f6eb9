package outbox

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/remit/remit/internal/chat"
	"github.com/remit/remit/internal/forge"
)

func TestAFailedDeliveryWaitsOrIsSetAside(t *testing.T) {
	const setAside = time.Duration(-1)
	for _, tc := range []struct {
		name     string
		failure  error
		attempts int
		want     time.Duration
	}{
		{"unreachable, however long", errors.New("connection refused"), 500, 5 * time.Minute},
		{"down, however long", &chat.StatusError{Code: 503}, 500, 5 * time.Minute},
		{"a bad request", &chat.StatusError{Code: 400}, 1, setAside},
		{"too large", &chat.StatusError{Code: 413}, 1, setAside},
		{"a wrong secret, at first", &chat.StatusError{Code: 403}, 3, 4 * time.Second},
		{"a firewall, in the end", &chat.StatusError{Code: 403}, 20, setAside},
		{"a receiver that breaks on it, in the end", &chat.StatusError{Code: 500}, 20, setAside},
		{"asked to wait", &chat.StatusError{Code: 429, RetryAfter: time.Hour}, 1, time.Hour},
		{"asked to wait for years", &chat.StatusError{Code: 503, RetryAfter: 1e5 * time.Hour}, 1, 24 * time.Hour},
		{"a forge's rate limit", fmt.Errorf("comment: %w", &forge.StatusError{Code: 403, RetryAfter: time.Hour}), 30, time.Hour},
		{"a forge's refusal", fmt.Errorf("status: %w", &forge.StatusError{Code: 422}), 1, setAside},
	} {
		wait, aside := afterFailure(tc.failure, tc.attempts)
		if aside {
			wait = setAside
		}
		if wait != tc.want {
			t.Errorf("%s: got %v, want %v", tc.name, wait, tc.want)
		}
	}
}
