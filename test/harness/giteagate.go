package harness

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"regexp"
	"strings"
	"testing"
)

// GiteaGateScopes reads from the manual which scopes the gate's token needs, so that tests use exactly those.
func GiteaGateScopes(t testing.TB) []string {
	t.Helper()
	for line := range strings.Lines(ReadFile(t, Path(t, "docs/forges.md"))) {
		if scopes := regexp.MustCompile(`(read|write):[a-z]+`).FindAllString(line, -1); strings.HasPrefix(line, "| Gitea |") && scopes != nil {
			return scopes
		}
	}
	t.Fatal("docs/forges.md names no scopes for Gitea")
	return nil
}

// PagingRelay returns the address of a relay to Gitea that pages every list, 30
// entries at a time, as Gitea 1.26 and Forgejo do even when no page is asked for.
func (g *Gitea) PagingRelay(t testing.TB) string {
	t.Helper()
	target, err := url.Parse(g.URL)
	if err != nil {
		t.Fatal(err)
	}
	relay := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(target)
		if query := r.Out.URL.Query(); r.In.Method == http.MethodGet && strings.HasPrefix(r.In.URL.Path, "/api/") {
			if !query.Has("page") {
				query.Set("page", "1")
			}
			query.Set("limit", "30")
			r.Out.URL.RawQuery = query.Encode()
		}
	}})
	t.Cleanup(relay.Close)
	return relay.URL
}
