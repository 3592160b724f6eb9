package forge

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"
)

func TestTransportRetries(t *testing.T) {
	inTwoMinutes := fmt.Sprint(time.Now().Add(150 * time.Second).Unix())
	for _, tc := range []struct {
		name, method string
		code         int
		headers      []string
		// wait is the pause before the second request, at least; 0 for no second request.
		wait time.Duration
	}{
		{"retry-after", "POST", 403, []string{"Retry-After", "7"}, 7 * time.Second},
		{"GitHub's primary limit", "GET", 403, []string{"X-Ratelimit-Remaining", "0", "X-Ratelimit-Reset", inTwoMinutes}, 61 * time.Second},
		{"GitLab's reset", "GET", 429, []string{"Ratelimit-Remaining", "0", "Ratelimit-Reset", inTwoMinutes}, 61 * time.Second},
		{"a limit without headers", "GET", 429, nil, time.Minute},
		{"a limit too long to wait for", "GET", 429, []string{"Retry-After", "3600"}, 0},
		{"a refusal", "GET", 403, []string{"X-Ratelimit-Remaining", "9", "X-Ratelimit-Reset", inTwoMinutes}, 0},
		{"a failed read", "GET", 502, nil, firstBackoff},
		{"a failed write", "POST", 502, nil, 0},
	} {
		t.Run(tc.name, func(t *testing.T) {
			bodies := make(chan string, maxAttempts)
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
				body, _ := io.ReadAll(r.Body)
				if bodies <- string(body); len(bodies) == 1 {
					for i := 0; i < len(tc.headers); i += 2 {
						w.Header().Set(tc.headers[i], tc.headers[i+1])
					}
					w.WriteHeader(tc.code)
				}
			}))
			defer server.Close()
			client := Config{}.HTTPClient(server.URL, "token")
			var waited time.Duration
			client.Transport.(*transport).sleep = func(_ context.Context, d time.Duration) error { waited += d; return nil }

			req, _ := http.NewRequestWithContext(t.Context(), tc.method, server.URL, strings.NewReader("body"))
			resp, err := client.Do(req)
			if err == nil {
				resp.Body.Close()
			}
			repeated := tc.wait > 0
			if (err == nil) != repeated || waited < tc.wait || !repeated && len(bodies) != 1 {
				t.Errorf("%d requests, %v of waiting, error %v", len(bodies), waited, err)
			}
			for range len(bodies) {
				if body := <-bodies; body != "body" {
					t.Errorf("a request had the body %q", body)
				}
			}
		})
	}
}

func TestTransportStaysOnItsHost(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the other host was contacted") }))
	defer other.Close()
	server := httptest.NewServer(http.RedirectHandler(other.URL, http.StatusFound))
	defer server.Close()
	resp, err := Config{}.HTTPClient(server.URL, "token").Get(server.URL)
	if err == nil {
		resp.Body.Close()
	}
	if err == nil || !strings.Contains(err.Error(), "redirected to "+other.URL) {
		t.Errorf("err = %v", err)
	}
}
