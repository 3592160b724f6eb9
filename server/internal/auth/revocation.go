package auth

import (
	"sync"

	"github.com/remit/remit/internal/api"
)

// revocations wakes those who hold a request open when a token has gone.
type revocations struct {
	mu   sync.Mutex
	next chan struct{}
}

// NextRevocation returns a channel that is closed when this checker next sees that a token was revoked.
func (r *revocations) NextRevocation() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.next == nil {
		r.next = make(chan struct{})
	}
	return r.next
}

// compare announces a revocation if a token of before, which may be nil, is not among those of now.
func (r *revocations) compare(before *map[string]api.Token, now map[string]api.Token) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if before == nil || r.next == nil {
		return
	}
	for hash := range *before {
		if _, stays := now[hash]; !stays {
			close(r.next)
			r.next = nil
			return
		}
	}
}
