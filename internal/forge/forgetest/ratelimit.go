package forgetest

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/remit/remit/internal/forge"
)

type rateLimit struct {
	// counted is how many requests have counted against it. It applies only if size is set.
	counted, size, left int
	reset               time.Time
}

// SetRateLimit says how many requests of a limit are left until it resets.
func (f *Fake) SetRateLimit(left, size int, reset time.Time) {
	defer f.lock()()
	f.limit.left, f.limit.size, f.limit.reset = left, size, reset
}

// Counted says how many requests have counted against the rate limit.
func (f *Fake) Counted() int {
	defer f.lock()()
	return f.limit.counted
}

// metered answers a request with the headers of the rate limit. GitHub also
// tags each reply, and does not count one that says that nothing was modified.
func (f *Fake) metered(routes http.Handler, w http.ResponseWriter, r *http.Request) {
	answer := httptest.NewRecorder()
	routes.ServeHTTP(answer, r)
	maps.Copy(w.Header(), answer.Header())
	code, prefix := answer.Code, "RateLimit-"
	if f.kind == forge.GitHub {
		prefix = "X-RateLimit-"
		// A page here is too small for a client to see that it is full, so the tag covers its link too.
		tag := fmt.Sprintf(`"%x"`, sha256.Sum256([]byte(answer.Body.String()+answer.Header().Get("Link"))))
		if w.Header().Set("ETag", tag); code == http.StatusOK && r.Header.Get("If-None-Match") == tag {
			code = http.StatusNotModified
		}
	}
	if code != http.StatusNotModified {
		f.limit.counted, f.limit.left = f.limit.counted+1, max(f.limit.left-1, 0)
	}
	if f.limit.size > 0 && time.Now().Before(f.limit.reset) {
		w.Header().Set(prefix+"Limit", strconv.Itoa(f.limit.size))
		w.Header().Set(prefix+"Remaining", strconv.Itoa(f.limit.left))
		w.Header().Set(prefix+"Reset", strconv.FormatInt(f.limit.reset.Unix(), 10))
	}
	w.WriteHeader(code)
	_, _ = answer.Body.WriteTo(w) // The client may have gone, and "not modified" has no body.
}
