package gitlab_test

import (
	"cmp"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/forge/gitlab"
)

const (
	project = "/api/v4/projects/acme/gitops"
	request = project + "/merge_requests/1"
)

func open(t *testing.T, config forge.Config) *gitlab.Client {
	t.Helper()
	client, err := gitlab.New(config)
	if err != nil {
		t.Fatal(err)
	}
	return client
}

func connectTo(t *testing.T, handler http.HandlerFunc) *gitlab.Client {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return open(t, forge.Config{Kind: forge.GitLab, URL: server.URL, Repo: "acme/gitops"})
}

func TestAMergeRequestNamesItsSourcePipelineAndMergeCommit(t *testing.T) {
	const own, fork = `"source_project_id": 1, `, `"source_project_id": 2, `
	topic := forge.Branch{Name: "topic"}
	for _, tc := range []struct {
		name, fields string
		source       forge.Branch
		pipeline     int64
		mergeCommit  string
	}{
		{"a pipeline on the head takes the status", own + `"head_pipeline": {"id": 7, "sha": "head", "project_id": 1}`, topic, 7, ""},
		{"a merged results pipeline does not", own + `"head_pipeline": {"id": 7, "sha": "trial", "project_id": 1}`, topic, 0, ""},
		{"nor does one that ran in a fork", fork + `"head_pipeline": {"id": 7, "sha": "head", "project_id": 2}`, forge.Branch{Repo: "2", Name: "topic"}, 0, ""},
		{"a merge commit comes after the squash", own + `"state": "merged", "merge_commit_sha": "merge", "squash_commit_sha": "squash"`, topic, 0, "merge"},
		{"a squash may be all there is", own + `"state": "merged", "squash_commit_sha": "squash"`, topic, 0, "squash"},
		{"a fast-forward ends at the head", own + `"state": "merged"`, topic, 0, "head"},
		{"closing merges nothing", own + `"state": "closed", "squash_commit_sha": "squash"`, topic, 0, ""},
	} {
		client := connectTo(t, forgetest.Replies(map[string]string{request: `{"iid": 1, "sha": "head", "source_branch": "topic", "target_project_id": 1, ` + tc.fields + `}`}))
		got, err := client.Pull(t.Context(), 1)
		if err != nil || got.Source != tc.source || got.Pipeline != tc.pipeline || got.MergeCommit != tc.mergeCommit {
			t.Errorf("%s: got %+v, %v", tc.name, got, err)
		}
	}
}

func TestAnApprovalIsTiedToTheHeadOfItsTime(t *testing.T) {
	const noon, later = `"2030-01-01T12:00:00Z"`, `"2030-01-01T13:00:00Z"`
	note := func(system bool, body string) string {
		return fmt.Sprintf(`[{"system": %t, "body": %q, "created_at": "2030-01-01T14:00:00Z"}]`, system, body)
	}
	for _, tc := range []struct{ name, approvedAt, head, notes, want string }{
		{"one after the last push counts", later, "new", "[]", "it counts"},
		{"one at the very time of the push is for the head before", noon, "new", "[]", "it was for old"},
		{"one before every version is for no commit", `"2030-01-01T10:00:00Z"`, "new", "[]", "it names no full commit id"},
		{"one without a time is an error", "null", "new", "[]", "does not say when an approval was given"},
		{"versions that lag behind the head are an error", later, "newer", "[]", forge.ErrNotYet.Error()},
		{"a change of target that GitLab made itself drops it", later, "new", note(true, "deleted the `a` branch. This merge request now targets the `main` branch"), "the target branch has changed"},
		{"a comment in the words of such a change does not", later, "new", note(false, "changed target branch from `a` to `main`"), "it counts"},
		{"a history that cannot be read is an error", later, "new", "", "read the merge request's history"},
	} {
		client := connectTo(t, forgetest.Replies(map[string]string{
			request + "/approvals": `{"approved_by": [{"user": {"id": 3, "username": "carol"}, "approved_at": ` + tc.approvedAt + `}]}`,
			request + "/versions":  `[{"head_commit_sha": "new", "created_at": ` + noon + `}, {"head_commit_sha": "old", "created_at": "2030-01-01T11:00:00Z"}]`,
			request + "/notes":     tc.notes,
			request + "/reviewers": "[]",
		}))
		pull := forge.Pull{Number: 1, Head: tc.head}
		reviews, err := client.Reviews(t.Context(), pull)
		got := fmt.Sprint(err)
		for _, approval := range forge.Tally(pull, reviews, nil) {
			got = cmp.Or(approval.Dropped, "it counts")
		}
		if !strings.Contains(got, tc.want) {
			t.Errorf("%s: got %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestPushesAreAskedOfTheForkAndLeaveOutATagOfTheSameName(t *testing.T) {
	client := connectTo(t, forgetest.Replies(map[string]string{"/api/v4/projects/2/events": `[
		{"author_id": 1, "author_username": "bob", "push_data": {"ref_type": "tag", "ref": "topic"}},
		{"author_id": 2, "author_username": "Alice", "push_data": {"ref_type": "branch", "ref": "topic"}}]`}))
	for fork, want := range map[string]string{"2": "alice", "3": "if that exists, the forge token needs read access to the fork, project 3"} {
		got := ""
		for push, err := range client.Pushes(t.Context(), forge.Branch{Repo: fork, Name: "topic"}) {
			got += push.By.Login + diag.Hint(err)
		}
		if got != want {
			t.Errorf("project %s: got %q, want %q", fork, got, want)
		}
	}
}

func TestTheLatestStatusOfAllPipelinesCounts(t *testing.T) {
	client := connectTo(t, forgetest.Replies(map[string]string{project + "/repository/commits/head/statuses": `[
		{"id": 1, "name": "remit", "status": "success", "pipeline_id": 7},
		{"id": 3, "name": "remit", "status": "skipped", "pipeline_id": 9},
		{"id": 2, "name": "remit", "status": "success", "pipeline_id": 8}]`}))
	got, err := client.Statuses(t.Context(), "head", []string{"remit"})
	if want := (forge.Status{Name: "remit", State: "skipped", Pipeline: 9}); err != nil || len(got) != 1 || got[0] != want {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestAStatusJoinsItsPipelineAndDropsALinkThatIsTooLong(t *testing.T) {
	for length, wantLink := range map[int]bool{255: true, 256: false} {
		bodies := make(chan string, 1)
		client := connectTo(t, func(w http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body) // A short body fails the comparison.
			bodies <- string(body)
			fmt.Fprint(w, "{}")
		})
		link := ("https://ci.example.com/" + strings.Repeat("x", length))[:length]
		if err := client.SetStatus(t.Context(), "head", forge.Status{Name: "remit", State: forge.Success, Pipeline: 7, URL: link}); err != nil {
			t.Fatal(err)
		}
		if body := <-bodies; !strings.Contains(body, `"pipeline_id":7`) || strings.Contains(body, "target_url") != wantLink {
			t.Errorf("with a link of %d characters, it sent %s", length, body)
		}
	}
}

func TestARefusedVerdictIsAnError(t *testing.T) {
	for _, code := range []int{http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound} {
		client := connectTo(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(code) })
		if err := client.SetStatus(t.Context(), "head", forge.Status{Name: "remit", State: forge.Failure, Pull: 1}); !forge.IsStatus(err, code) {
			t.Errorf("a %d gave %v", code, err)
		}
	}
}

func TestAStatusIsTakenForAHeadThatIsOnNoBranch(t *testing.T) {
	fake := forgetest.NewFake(t, forge.GitLab)
	head := fake.Push("alice", "topic")
	status := forge.Status{Name: "remit", State: forge.Success, Pull: fake.OpenPull("alice", "topic")}
	fake.DeleteBranch("topic")
	if err := open(t, fake.Config()).SetStatus(t.Context(), head, status); err != nil || fake.Statuses(head)["remit"] != "success" {
		t.Errorf("got %v and the statuses %v", err, fake.Statuses(head))
	}
}

func TestARoleHoldsThoseWhoHaveExactlyThatRole(t *testing.T) {
	fake := forgetest.NewFake(t, forge.GitLab)
	fake.AddTeam("payments", "alice", "bob")
	fake.AddTeam("maintainers", "carol")
	for role, want := range map[string]string{"@@developer": "[alice bob]", "@@maintainer": "[carol]", "@@owner": "[]"} {
		if members, err := open(t, fake.Config()).Members(t.Context(), role); err != nil || fmt.Sprint(members) != want {
			t.Errorf("%s = %v, %v, want %s", role, members, err, want)
		}
	}
}
