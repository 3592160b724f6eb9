package github_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/forge/github"
)

const repo = "/api/v3/repos/acme/gitops"

func connectTo(t *testing.T, handler http.HandlerFunc) *github.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	client, err := github.New(forge.Config{Kind: forge.GitHub, URL: server.URL, Repo: "acme/gitops"})
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func TestOnlyGitHubsHostedSitesHaveAnAPIHost(t *testing.T) {
	for site, want := range map[string]string{
		"https://github.com":             "https://api.github.com/",
		"https://acme.ghe.com":           "https://api.acme.ghe.com/",
		"https://github.example.com":     "https://github.example.com/api/v3/",
		"https://github.com.example.com": "https://github.com.example.com/api/v3/",
	} {
		if got := github.APIURL(site); got != want {
			t.Errorf("APIURL(%q) = %q, want %q", site, got, want)
		}
	}
}

func TestAPullRequestNamesTheForkThatItComesFrom(t *testing.T) {
	for _, tc := range []struct {
		name, headRepo string
		want           forge.Branch
	}{
		{"the repository itself is no fork", `{"id": 1, "full_name": "Acme/GitOps"}`, forge.Branch{Name: "topic"}},
		{"a fork is named", `{"id": 2, "full_name": "alice/gitops"}`, forge.Branch{Repo: "alice/gitops", Name: "topic"}},
		{"a deleted fork's branch is not taken for one of the repository", `null`, forge.Branch{}},
	} {
		client := connectTo(t, forgetest.Replies(map[string]string{repo + "/pulls/1": `{"base": {"repo": {"id": 1}}, "head": {"ref": "topic", "repo": ` + tc.headRepo + `}}`}))
		if pull, err := client.Pull(t.Context(), 1); err != nil || pull.Source != tc.want {
			t.Errorf("%s: got %+v, %v, want %+v", tc.name, pull.Source, err, tc.want)
		}
	}
}

func TestPushesToAForkAreAskedOfTheFork(t *testing.T) {
	client := connectTo(t, forgetest.Replies(map[string]string{
		repo + "/activity":                    `[{"actor": {"id": 1, "login": "bob"}}]`,
		"/api/v3/repos/alice/gitops/activity": `[{"actor": {"id": 2, "login": "Alice"}}]`,
	}))
	for fork, want := range map[string]string{
		"alice/gitops":  "alice",
		"hidden/gitops": "if that exists, the forge token needs read access to the fork hidden/gitops",
	} {
		got := ""
		for push, err := range client.Pushes(t.Context(), forge.Branch{Repo: fork, Name: "topic"}) {
			got += push.By.Login + diag.Hint(err)
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", fork, got, want)
		}
	}
}

func TestAnApprovalIsWeighedAgainstTheTimeline(t *testing.T) {
	for _, tc := range []struct{ name, timeline, want string }{
		{"an earlier change of target leaves it standing", `[{"event": "base_ref_changed", "created_at": "2030-01-01T11:59:59Z"}]`, "it counts"},
		{"a change in the same second drops it", `[{"event": "base_ref_changed", "created_at": "2030-01-01T12:00:00Z"}]`, "the target branch has changed"},
		{"so does a change that GitHub made itself", `[{"event": "automatic_base_change_succeeded", "created_at": "2030-01-01T13:00:00Z"}]`, "the target branch has changed"},
		{"a timeline that cannot be read is an error", "", "read the pull request's timeline"},
	} {
		client := connectTo(t, forgetest.Replies(map[string]string{
			repo + "/pulls/1/reviews":   `[{"user": {"id": 3, "login": "carol"}, "state": "APPROVED", "commit_id": "head", "submitted_at": "2030-01-01T12:00:00Z"}]`,
			repo + "/issues/1/timeline": tc.timeline,
		}))
		pull := forge.Pull{Number: 1, Head: "head"}
		reviews, err := client.Reviews(t.Context(), pull)
		got := fmt.Sprint(err)
		for _, approval := range forge.Tally(pull, reviews, nil) {
			if got = approval.Dropped; got == "" {
				got = "it counts"
			}
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAStatusInAnotherCaseReplacesTheEarlierOne(t *testing.T) {
	client := connectTo(t, forgetest.Replies(map[string]string{repo + "/commits/head/statuses": `[
		{"context": "REMIT", "state": "success", "creator": {"id": 2, "login": "alice"}},
		{"context": "remit", "state": "failure", "creator": {"id": 1, "login": "bot"}}]`}))
	got, err := client.Statuses(t.Context(), "head", []string{"remit"})
	want := []forge.Status{{Name: "remit", State: forge.Success, By: forge.NewUser(2, "alice")}}
	if diff := cmp.Diff(want, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestAStatusIsSentWithoutWhatGitHubWouldRefuse(t *testing.T) {
	bodies := make(chan []byte, 1)
	client := connectTo(t, func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body fails the comparison.
		bodies <- body
		fmt.Fprint(w, "{}")
	})
	if err := client.SetStatus(t.Context(), "head", forge.Status{Name: "remit", State: forge.Failure, Description: "café🚀 is denied"}); err != nil {
		t.Fatal(err)
	}
	var got map[string]string
	err := json.Unmarshal(<-bodies, &got)
	if diff := cmp.Diff(map[string]string{"context": "remit", "state": "failure", "description": "café is denied"}, got); err != nil || diff != "" {
		t.Errorf("%v (-want +got):\n%s", err, diff)
	}
}

func TestOnlyAForbiddenQuestionMarksATokenAsAnApps(t *testing.T) {
	for code, isApp := range map[int]bool{http.StatusForbidden: true, http.StatusUnauthorized: false, http.StatusNotFound: false} {
		client := connectTo(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
		if _, err := client.OwnAccounts(t.Context()); isApp && err != nil || !isApp && !forge.IsStatus(err, code) {
			t.Errorf("after a %d, asking for the token's account gave %v", code, err)
		}
	}
}
