package api

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/diag"
)

func serve(t *testing.T, handle http.HandlerFunc) *Client {
	server := httptest.NewServer(handle)
	t.Cleanup(server.Close)
	return NewClient(server.URL+"/", "secret", server.Client())
}

func TestAnAnswerThatIsNoAcknowledgementIsAnErrorWithAHint(t *testing.T) {
	for _, tc := range []struct {
		name             string
		answer, status   int
		body, want, hint string
	}{
		{"a refusal keeps the server's words", 409, 409, `{"error": "it is older", "hint": "build it again"}`, "it is older", "build it again"},
		{"a proxy's page is not quoted", 502, 502, "<h1>Oops</h1>", "the server answered 502 Bad Gateway", "names remit serve itself"},
		{"another program's JSON gives the status", 404, 404, `{"message": "no"}`, "the server answered 404 Not Found", "not a mirror"},
		{"a redirect is not followed", 302, 302, "", "the server answered 302 Found", "or a redirect"},
		{"a page with status 200 is no success", 200, 0, "<h1>Sign in</h1>", "read the answer from", "names remit serve itself"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			client := serve(t, func(w http.ResponseWriter, r *http.Request) {
				if r.URL.Path != ReleasesPath || r.Header.Get("Authorization") != "Bearer secret" {
					t.Errorf("the client asked for %s with %v", r.URL, r.Header)
				}
				w.Header().Set("Location", "/elsewhere")
				w.WriteHeader(tc.answer)
				fmt.Fprint(w, tc.body)
			})
			_, err := client.Publish(t.Context(), Upload{})
			if err == nil || Status(err) != tc.status || !strings.HasPrefix(err.Error(), tc.want) || !strings.Contains(diag.Hint(err), tc.hint) {
				t.Errorf("got %d, %v (%s), want %d, %s (%s)", Status(err), err, diag.Hint(err), tc.status, tc.want, tc.hint)
			}
		})
	}
}

func TestStatementsAreReadToTheLastPageOrNotAtAll(t *testing.T) {
	const first = `{"statements": [{"envelope": {"payload": "a"}}], "next": 7}`
	for _, tc := range []struct {
		name, second, want string
		status             int
	}{
		{"the pages are joined", `{"statements": [{"envelope": {"payload": "b"}}]}`, "ab", 0},
		{"a page that points at itself is the last", `{"statements": [{"envelope": {"payload": "b"}}], "next": 7}`, "ab", 0},
		{"a page that fails leaves no partial list", "", "", 503},
	} {
		t.Run(tc.name, func(t *testing.T) {
			client := serve(t, func(w http.ResponseWriter, r *http.Request) {
				page := map[string]string{"": first, "7": tc.second}[r.FormValue("after")]
				if page == "" || r.FormValue("branch") != "main" {
					w.WriteHeader(http.StatusServiceUnavailable)
				}
				fmt.Fprint(w, page)
			})
			statements, err := client.Statements(t.Context(), "acme/gitops", "main", "", "")
			got := ""
			for _, s := range statements {
				got += s.Envelope.Payload
			}
			if got != tc.want || Status(err) != tc.status || (err == nil) != (tc.status == 0) {
				t.Errorf("got %q, %v, want %q and status %d", got, err, tc.want, tc.status)
			}
		})
	}
}
