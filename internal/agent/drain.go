package agent

import (
	"net/http"
	"sync/atomic"
	"time"
)

const (
	// drainQuiet is for how long no review must have come before the listeners close.
	drainQuiet = time.Second
	// longestDrain fits in a Pod's default grace period of 30 s, with the preStop hook before it and the shutdown after it.
	longestDrain = 15 * time.Second
)

// drain lets the API server move to the other replicas before this one stops.
//
// The API server goes on using its open connections after a Pod has left the
// Service, and fails a write whose connection is closed under it. Only the
// client can close one safely, so a draining agent asks it to in every answer.
type drain struct {
	begun      atomic.Bool
	lastReview atomic.Pointer[time.Time]
}

// watch notes the reviews that a handler answers.
func (d *drain) watch(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		d.lastReview.Store(new(time.Now()))
		if d.begun.Load() {
			w.Header().Set("Connection", "close")
		}
		next.ServeHTTP(w, r)
		d.lastReview.Store(new(time.Now()))
	})
}

// wait begins the drain, and returns once reviews have stopped coming. It reports false if they never did.
func (d *drain) wait() (quiet bool) {
	d.begun.Store(true)
	for end := time.Now().Add(longestDrain); time.Now().Before(end); {
		last := d.lastReview.Load()
		if last == nil || time.Since(*last) >= drainQuiet {
			return true
		}
		time.Sleep(drainQuiet - time.Since(*last))
	}
	return false
}
