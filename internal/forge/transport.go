package forge

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
)

const (
	maxReplyBytes = 64 << 20
	maxAttempts   = 5
	// maxWait is the longest rate limit that is sat out. A longer one is an error.
	maxWait      = 5 * time.Minute
	firstBackoff = 250 * time.Millisecond
	// callTimeout bounds one call with all its retries, for callers that set no deadline.
	callTimeout = 10 * time.Minute
)

// HTTPClient returns a client for the API at apiURL. It signs requests with
// token and contacts no other host, even when redirected. It waits out rate
// limits, repeats reads that fail for a passing reason, and turns every reply
// but success into a [*StatusError].
func (c Config) HTTPClient(apiURL, token string) *http.Client {
	t := &transport{next: c.Transport, origin: origin(apiURL), token: token, sleep: Sleep}
	if t.next == nil {
		t.next = http.DefaultTransport
	}
	return &http.Client{Transport: t, Timeout: callTimeout}
}

func origin(address string) string {
	u, err := url.Parse(address)
	if err != nil {
		return ""
	}
	return strings.ToLower(u.Scheme + "://" + u.Host)
}

type transport struct {
	next          http.RoundTripper
	origin, token string
	sleep         func(context.Context, time.Duration) error
}

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	if to := origin(req.URL.String()); to != t.origin {
		return nil, diag.WithHint(fmt.Errorf("the forge at %s redirected to %s", t.origin, to), "if it has moved, configure its new address")
	}
	for attempt := 1; ; attempt++ {
		resp, err := t.send(req, attempt)
		if err == nil && resp.StatusCode < http.StatusBadRequest {
			resp.Body = http.MaxBytesReader(nil, resp.Body, maxReplyBytes)
			return resp, nil
		}
		// A write that failed may have taken effect, so only a throttled one is repeated.
		again, wait := req.Method == http.MethodGet, firstBackoff<<(attempt-1)
		if err == nil {
			reply := t.statusError(req, resp, attempt)
			err, again = reply, again && reply.Code >= http.StatusInternalServerError
			if reply.RetryAfter > 0 {
				again, wait = true, reply.RetryAfter
			}
		}
		deadline, bounded := req.Context().Deadline()
		if !again || attempt == maxAttempts || wait > maxWait || bounded && time.Until(deadline) < wait || t.sleep(req.Context(), wait) != nil {
			return nil, err
		}
	}
}

func (t *transport) send(req *http.Request, attempt int) (*http.Response, error) {
	signed := req.Clone(req.Context())
	if req.Body != nil && req.Body != http.NoBody && attempt > 1 {
		if req.GetBody == nil {
			return nil, fmt.Errorf("%s %s cannot be repeated", req.Method, req.URL.Path)
		}
		var err error
		if signed.Body, err = req.GetBody(); err != nil {
			return nil, err
		}
	}
	signed.Header.Set("User-Agent", "remit")
	if t.token != "" {
		signed.Header.Set("Authorization", "Bearer "+t.token)
	}
	return t.next.RoundTrip(signed)
}

func (t *transport) statusError(req *http.Request, resp *http.Response, attempt int) *StatusError {
	defer resp.Body.Close()
	var body struct {
		Message string `json:"message"`
		Error   string `json:"error"`
	}
	_ = json.NewDecoder(io.LimitReader(resp.Body, 64<<10)).Decode(&body) // A proxy's HTML page explains nothing.
	message := strings.TrimSpace(body.Message + " " + body.Error)
	if t.token != "" {
		message = strings.ReplaceAll(message, t.token, "***") // Gitea echoes a token that it does not know.
	}
	return &StatusError{
		Method: req.Method, Path: req.URL.Path, Code: resp.StatusCode,
		Message:    Shorten(message, 200),
		RetryAfter: throttled(resp, message, attempt),
	}
}

// RetryAfter returns how long a reply's headers ask the client to wait, or 0 if it is no rate limit.
func RetryAfter(resp *http.Response) time.Duration { return throttled(resp, "", 1) }

// throttled returns how long to wait, or 0 if the reply is no rate limit.
// GitHub throttles with 403 as well as 429.
func throttled(resp *http.Response, message string, attempt int) time.Duration {
	if resp.StatusCode != http.StatusForbidden && resp.StatusCode != http.StatusTooManyRequests {
		return 0
	}
	if seconds, err := strconv.ParseInt(resp.Header.Get("Retry-After"), 10, 32); err == nil {
		return max(time.Duration(seconds)*time.Second, firstBackoff)
	}
	if at, err := http.ParseTime(resp.Header.Get("Retry-After")); err == nil {
		return max(time.Until(at), firstBackoff)
	}
	for _, prefix := range []string{"X-Ratelimit-", "Ratelimit-"} {
		reset, err := strconv.ParseInt(resp.Header.Get(prefix+"Reset"), 10, 64)
		if err == nil && resp.Header.Get(prefix+"Remaining") == "0" {
			return max(time.Until(time.Unix(reset, 0)), time.Second)
		}
	}
	if resp.StatusCode == http.StatusTooManyRequests || strings.Contains(strings.ToLower(message), "rate limit") {
		return time.Minute << (attempt - 1)
	}
	return 0
}

// Sleep waits for d, or returns early with the context's error.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
