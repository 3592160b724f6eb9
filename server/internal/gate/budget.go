package gate

import (
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/server/internal/store"
)

const (
	// reserveShare is the part of a rate limit that is kept for work that somebody is waiting for: one in five.
	reserveShare   = 5
	heldReplies    = 8192
	maxHeldBytes   = 2 << 20
	totalHeldBytes = 64 << 20
)

// budget is the transport to one forge. It keeps the gate within the forge's
// rate limit in two ways. It repeats a read with the ETag of the last reply, since
// GitHub does not count the answer "not modified". And it notes what the forge
// says is left, so that the queue can hold work back.
type budget struct {
	next http.RoundTripper

	mu      sync.Mutex
	replies *lru.Cache[string, heldReply]
	bytes   int
	// No job starts before spentUntil, and only an urgent one before lowUntil.
	spentUntil, lowUntil time.Time
	requests             map[string]int // By how they ended.
}

type heldReply struct {
	header http.Header
	body   []byte
}

func newBudget() *budget {
	b := &budget{next: http.DefaultTransport, requests: map[string]int{}}
	// It fails for a size below 1. Replies are added and removed only under the lock.
	b.replies, _ = lru.NewWithEvict(heldReplies, func(_ string, reply heldReply) { b.bytes -= len(reply.body) })
	return b
}

func (b *budget) allows(pool store.Pool, now time.Time) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return !now.Before(b.spentUntil) && (pool == store.PoolUrgent || !now.Before(b.lowUntil))
}

// RoundTrip implements [http.RoundTripper].
func (b *budget) RoundTrip(req *http.Request) (*http.Response, error) {
	key := req.Method + " " + req.URL.String()
	held, holds := b.replies.Get(key)
	if holds {
		req = req.Clone(req.Context())
		req.Header.Set("If-None-Match", held.header.Get("ETag"))
	}
	resp, err := b.next.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	b.note(resp)
	switch {
	case holds && resp.StatusCode == http.StatusNotModified:
		resp.Body.Close()
		resp.StatusCode, resp.Header = http.StatusOK, held.header.Clone()
		resp.Body, resp.ContentLength = io.NopCloser(bytes.NewReader(held.body)), int64(len(held.body))
	case req.Method == http.MethodGet && resp.StatusCode == http.StatusOK && resp.Header.Get("ETag") != "":
		return b.hold(key, resp)
	}
	return resp, nil
}

func (b *budget) hold(key string, resp *http.Response) (*http.Response, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, maxHeldBytes))
	if err != nil {
		resp.Body.Close()
		return nil, err
	}
	resp.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(body), resp.Body), resp.Body}
	// An ETag covers the body alone. A last page that is full stays the same when another comes after it.
	hidesGrowth := !strings.Contains(resp.Header.Get("Link"), `rel="next"`) && isFullPage(body)
	b.mu.Lock()
	defer b.mu.Unlock()
	b.replies.Remove(key)
	if len(body) < maxHeldBytes && !hidesGrowth {
		b.bytes += len(body)
		b.replies.Add(key, heldReply{resp.Header.Clone(), body})
	}
	for b.bytes > totalHeldBytes {
		b.replies.RemoveOldest()
	}
	return resp, nil
}

func (b *budget) note(resp *http.Response) {
	b.mu.Lock()
	defer b.mu.Unlock()
	result := "answered"
	if resp.StatusCode == http.StatusNotModified {
		result = "not_modified"
	}
	if wait := forge.RetryAfter(resp); wait > 0 {
		result, b.spentUntil = "throttled", time.Now().Add(wait)
	}
	b.requests[result]++
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		limit, _ := strconv.Atoi(resp.Header.Get(prefix + "Limit")) // A forge that sets no limit gives 0.
		left, leftErr := strconv.Atoi(resp.Header.Get(prefix + "Remaining"))
		reset, resetErr := strconv.ParseInt(resp.Header.Get(prefix+"Reset"), 10, 64)
		if leftErr != nil || resetErr != nil {
			continue
		}
		if left < limit/reserveShare {
			b.lowUntil = time.Unix(reset, 0)
		}
		if until := time.Unix(reset, 0); left == 0 && until.After(b.spentUntil) {
			b.spentUntil = until
		}
	}
}

// isFullPage reports whether a reply is a list of as many entries as the clients ask for at once.
func isFullPage(body []byte) bool {
	const pageSize = 100
	var entries []json.RawMessage
	return json.Unmarshal(body, &entries) == nil && len(entries) >= pageSize
}
