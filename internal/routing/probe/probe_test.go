package probe

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/forgetest"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/test/harness"
)

func TestEachTokenAndChannelIsTried(t *testing.T) {
	repo, fake, dir := harness.NewRepo(t), forgetest.NewFake(t, forge.GitHub), t.TempDir()
	repo.Write(t, "README.md", "Manifests.\n")
	head := repo.Commit(t, "Start")
	fake.ServeGit(filepath.Join(repo.Dir, ".git"))
	fake.PushCommit("alice", "main", head)
	fake.PushCommit("alice", "change", head)
	number := fake.OpenPull("alice", "change")
	var posts atomic.Int32
	chat := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if posts.Add(1); r.URL.Path == "/revoked-secret" {
			http.Error(w, "no_service", http.StatusNotFound)
		}
	}))
	defer chat.Close()
	for name, text := range map[string]string{
		"token": fake.Config().Token, "good": chat.URL + "/good", "revoked": chat.URL + "/revoked-secret",
		"routing.yaml": fmt.Sprintf(`forges: [{kind: github, url: %q, token: {file: token}, repositories: [{name: acme/gitops}]}]
teams: {shop: {channels: [good, revoked]}, search: {}}
channels: {good: {slack: {file: good}}, revoked: {slack: {file: revoked}}, spare: {slack: {file: token}}}
`, fake.Config().URL),
	} {
		harness.WriteFile(t, filepath.Join(dir, name), text)
	}
	config, err := routing.Load(filepath.Join(dir, "routing.yaml"))
	releasetest.Check(t, err)
	run := func(opts Options) string {
		var lines []string
		opts.Timeout = time.Minute
		for result := range Run(t.Context(), config, opts) {
			if lines = append(lines, string(result.Verdict)+" "+result.Subject); result.Verdict == Failed {
				lines = append(lines, result.Text)
			}
		}
		return strings.Join(lines, "; ")
	}

	const (
		start = "ok the file; warning url; warning fallback; warning team search; warning channel spare; ok repository acme/gitops; "
		end   = "; failed channel spare; its secret is not an http or https URL"
	)
	want := start + "not checked repository acme/gitops; not checked channel good; not checked channel revoked" + end
	if got := run(Options{DryRun: true}); got != want || posts.Load() != 0 {
		t.Errorf("a dry run sent %d messages:\ngot  %s\nwant %s", posts.Load(), got, want)
	}
	want = start + "ok repository acme/gitops; ok channel good; failed channel revoked; the channel answered 404 Not Found no_service" + end
	if got := run(Options{Pulls: map[string]int{"acme/gitops": number}}); got != want || posts.Load() != 2 {
		t.Errorf("%d messages were sent:\ngot  %s\nwant %s", posts.Load(), got, want)
	}
}
