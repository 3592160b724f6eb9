package server

import (
	"encoding/base64"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// whoMayCall is written out apart from the routes, so that a new route cannot go without a decision.
// "anonymous" is a caller without a token under --anonymous-read.
var whoMayCall = map[string]string{
	"GET /healthz":                                    "everybody",
	"GET /readyz":                                     "everybody",
	"GET /metrics":                                    "anonymous reader publisher",
	"GET /bundles/:channel/:file":                     "anonymous reader publisher agent",
	"HEAD /bundles/:channel/:file":                    "anonymous reader publisher agent",
	"GET /api/v1/channels":                            "anonymous reader publisher",
	"GET /api/v1/channels/:channel/commits/:commit":   "anonymous reader publisher",
	"GET /api/v1/releases":                            "anonymous reader publisher",
	"GET /api/v1/builds":                              "anonymous reader publisher",
	"POST /api/v1/releases":                           "publisher",
	"POST /api/v1/reissues":                           "publisher",
	"GET /api/v1/releases/:channel/:sequence/bundles": "anonymous reader publisher",
	"GET /api/v1/audit":                               "reader publisher",
	"GET /api/v1/fleet":                               "anonymous reader publisher",
	"DELETE /api/v1/fleet":                            "publisher",
	"GET /api/v1/denials":                             "anonymous reader publisher",
	"GET /api/v1/denials/:id":                         "anonymous reader publisher",
	"GET /api/v1/dead-letters":                        "anonymous reader publisher",
	"POST /api/v1/dead-letters/:id/retry":             "publisher",
	"DELETE /api/v1/dead-letters/:id":                 "publisher",
	"GET /dead-letters":                               "anonymous reader publisher",
	"GET /api/v1/openapi.json":                        "anonymous reader publisher",
	"GET /":                                           "anonymous reader publisher",
	"GET /denials":                                    "anonymous reader publisher",
	"GET /denials/:id":                                "anonymous reader publisher",
	"GET /trends":                                     "anonymous reader publisher",
	"GET /rules/:rule":                                "anonymous reader publisher",
	"GET /rules":                                      "anonymous reader publisher",
	"GET /releases":                                   "anonymous reader publisher",
	"GET /releases/:channel/:sequence":                "anonymous reader publisher",
	"GET /fleet":                                      "anonymous reader publisher",
	"POST /api/v1/webhooks":                           "everybody", // It asks for the forge's signature, and not for a token.
	"GET /api/v1/statements":                          "anonymous reader publisher",
	"GET /decisions":                                  "anonymous reader publisher",
	"GET /decisions/:thread":                          "anonymous reader publisher",
	"GET /style.css":                                  "everybody",
	"POST /api/v1/reports":                            "agent",
	"POST /status":                                    "agent",
	"POST /status/*":                                  "agent",
}

func TestEveryRouteAgainstEveryRole(t *testing.T) {
	t.Parallel()
	for _, anonymousRead := range []bool{false, true} {
		r := startForUploads(t, Config{AnonymousRead: anonymousRead})
		callers := map[string]string{"nobody": "X-No: token", "guesser": bearer("remit_guess"), "revoked": bearer(r.token("old", api.RolePublisher))}
		for _, role := range []api.Role{api.RoleReader, api.RolePublisher, api.RoleAgent} {
			callers[string(role)] = bearer(r.token(string(role), role))
		}
		check(t, r.admin().RevokeToken(t.Context(), "old"))
		if len(r.routes) != len(whoMayCall) {
			t.Errorf("the server has %d routes, and the table %d", len(r.routes), len(whoMayCall))
		}
		for _, route := range r.routes {
			name := route.Method + " " + route.Path
			allowed := strings.Fields(whoMayCall[name])
			if len(allowed) == 0 {
				t.Errorf("%s is not in the table", name)
			}
			for caller, header := range callers {
				want := slices.Contains(allowed, caller) || slices.Contains(allowed, "everybody") || anonymousRead && slices.Contains(allowed, "anonymous")
				got := r.request(route.Method, route.Path, "", header)
				if refused := got.status == 401 || got.status == 403; refused == want || got.status == 0 || got.status >= 500 {
					t.Errorf("%s by %s (anonymous read %t): %d %.200s, want allowed %t", name, caller, anonymousRead, got.status, got.body, want)
				}
			}
		}
	}
}

func TestABrowsersPasswordReadsButNeverWrites(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	basic := "Authorization: Basic " + base64.StdEncoding.EncodeToString([]byte("me:"+r.token("ci", api.RolePublisher)))
	read, write := r.request(http.MethodGet, api.ReleasesPath, "", basic), r.request(http.MethodPost, api.ReleasesPath, "{}", basic)
	if read.status != http.StatusOK || write.status != http.StatusUnauthorized {
		t.Errorf("read %d, write %d", read.status, write.status)
	}
}

func TestTokensAreStoredHashed(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{Storage: Storage{DataDir: t.TempDir()}})
	secret := r.token("ci", api.RoleReader)
	files, err := os.ReadDir(r.config.DataDir)
	check(t, err)
	var all strings.Builder
	r.stop()
	for _, file := range files {
		if _, err := os.Stat(filepath.Join(r.config.DataDir, file.Name())); err == nil {
			all.WriteString(harness.ReadFile(t, filepath.Join(r.config.DataDir, file.Name())))
		}
	}
	if !strings.Contains(all.String(), "token-create") || strings.Contains(all.String()+r.logs.String(), secret) {
		t.Error("the token was not stored, or its secret was")
	}
}

type endlessSpaces struct{}

func (endlessSpaces) Read(p []byte) (int, error) {
	for i := range p {
		p[i] = ' '
	}
	return len(p), nil
}

func TestEveryBodyHasALimit(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	tokens := map[string]string{"publisher": r.token("ci", api.RolePublisher), "agent": r.token("edge", api.RoleAgent)}
	for _, route := range r.routes {
		if route.Method != http.MethodPost {
			continue
		}
		for _, length := range []int64{route.MaxBodyBytes + 1, -1} { // Declared, and chunked.
			if route.MaxBodyBytes == 0 && length < 0 {
				continue // The route takes no body, so it never reads one.
			}
			req, err := http.NewRequestWithContext(t.Context(), route.Method, r.URL()+route.Path, io.LimitReader(endlessSpaces{}, route.MaxBodyBytes+1))
			check(t, err)
			req.ContentLength = length
			req.Header.Set("Expect", "100-continue")
			req.Header.Set("Authorization", "Bearer "+tokens[route.Access.String()])
			resp, err := http.DefaultClient.Do(req)
			check(t, err)
			resp.Body.Close()
			if resp.StatusCode != http.StatusRequestEntityTooLarge {
				t.Errorf("%s with length %d: %s", route.Path, length, resp.Status)
			}
		}
	}
}
