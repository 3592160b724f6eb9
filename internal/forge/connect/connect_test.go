package connect

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// echo refuses every request, and names its token's role in the refusal. It returns its address.
func echo(t *testing.T) string {
	roles := map[string]string{"Bearer first": "the forge token", "Bearer second": "the teams token"}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.WriteHeader(http.StatusForbidden)
		fmt.Fprintf(w, `{"message": "signed with %s"}`, roles[r.Header.Get("Authorization")])
	}))
	t.Cleanup(server.Close)
	return server.URL
}

func TestEachKindIsAskedThroughItsOwnAPIAndWithTheRightToken(t *testing.T) {
	for kind, path := range map[forge.Kind]string{
		forge.GitHub: "/api/v3/repos/acme/gitops", forge.GitLab: "/api/v4/projects/acme/gitops", "GitLab": "/api/v4/projects/acme/gitops",
		forge.Gitea: "/api/v1/repos/acme/gitops", forge.Forgejo: "/api/v1/repos/acme/gitops",
	} {
		for _, tc := range []struct{ name, teamsToken, readsTeams string }{
			{"one token does everything", "", "the forge token"},
			{"a blank teams token is none", "\n", "the forge token"},
			{"a teams token reads only teams", "second", "the teams token"},
		} {
			t.Run(string(kind)+"/"+tc.name, func(t *testing.T) {
				client, err := Open(forge.Config{Kind: kind, URL: echo(t) + "/", Repo: "acme/gitops.git", Token: "first\n", TeamsToken: tc.teamsToken})
				if err != nil {
					t.Fatal(err)
				}
				want := "GET " + path + ": 403 Forbidden (signed with the forge token)"
				if _, err := client.DefaultBranch(t.Context()); err == nil || !strings.Contains(err.Error(), want) {
					t.Errorf("reading the repository gave %v, want %q", err, want)
				}
				if _, err := client.Teams(t.Context()); err == nil || !strings.Contains(err.Error(), "signed with "+tc.readsTeams) {
					t.Errorf("reading teams gave %v, want it signed with %s", err, tc.readsTeams)
				}
			})
		}
	}
}

func TestAnUnknownKindIsNotTakenForGitea(t *testing.T) {
	client, err := Open(forge.Config{Kind: "forgeo", URL: echo(t), Repo: "acme/gitops"})
	if client != nil || err == nil || err.Error() != `unknown forge "forgeo"` || diag.Hint(err) != "did you mean forgejo?" {
		t.Errorf("got %v and %v with the hint %q", client, err, diag.Hint(err))
	}
}
