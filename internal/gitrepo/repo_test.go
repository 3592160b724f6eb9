package gitrepo_test

import (
	"errors"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/remit/remit/internal/gitrepo"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// commitFiles commits files, where a content of "-> target" is a link, and returns the commit.
func commitFiles(t *testing.T, dir string, files map[string]string) string {
	t.Helper()
	repo := gitrepo.Open(dir)
	must(repo.Run(t.Context(), "init", "--quiet", "--initial-branch=main"))
	for name, content := range files {
		path := filepath.Join(dir, name)
		must(0, os.MkdirAll(filepath.Dir(path), 0o750))
		if target, link := strings.CutPrefix(content, "-> "); link {
			must(0, os.Symlink(target, path))
		} else {
			must(0, os.WriteFile(path, []byte(content), 0o600))
		}
	}
	must(repo.Run(t.Context(), "add", "--all"))
	must(repo.Run(t.Context(), "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--quiet", "-m", "change"))
	return must(repo.Resolve(t.Context(), "HEAD"))
}

func TestMirrorFollowsARef(t *testing.T) {
	origin, dir := t.TempDir(), t.TempDir()
	first := commitFiles(t, origin, map[string]string{"a": "1"})
	second := commitFiles(t, origin, map[string]string{"a": "2"})
	mirror := must(gitrepo.Mirror(t.Context(), dir, gitrepo.Remote{URL: origin}))
	if got := must(mirror.FetchRef(t.Context(), "")); got != second {
		t.Fatalf("default branch is at %s, want %s", got, second)
	}

	// A forced push, seen by a mirror whose last git was killed while it held a lock.
	must(gitrepo.Open(origin).Run(t.Context(), "reset", "--quiet", "--hard", first))
	must(0, os.WriteFile(filepath.Join(dir, "refs/remit/tip.lock"), nil, 0o600))
	mirror = must(gitrepo.Mirror(t.Context(), dir, gitrepo.Remote{URL: origin}))
	if got := must(mirror.FetchRef(t.Context(), "main")); got != first {
		t.Errorf("after a forced push main is at %s, want %s", got, first)
	}
	must(0, mirror.Fetch(t.Context()))
	if got := must(mirror.Resolve(t.Context(), "main")); got != first {
		t.Errorf("after Fetch main is at %s, want %s", got, first)
	}
	for _, ref := range []string{"absent", "--version", "a:b"} {
		if _, err := mirror.FetchRef(t.Context(), ref); err == nil || !strings.Contains(err.Error(), ref) {
			t.Errorf("FetchRef(%q) = %v, want an error that names it", ref, err)
		}
	}
}

func TestFiles(t *testing.T) {
	dir := t.TempDir()
	commit := commitFiles(t, dir, map[string]string{
		"shared/x": "shared", "policy/a b.rego": "a\n", "policy/empty": "", "policy/link": "-> ../shared/x", "bad/out": "-> ../../outside",
	})
	repo, all := gitrepo.Open(dir), func(gitrepo.Entry) bool { return true }
	files := must(repo.Files(t.Context(), commit, "policy", all))
	if len(files) != 3 || string(files["a b.rego"].Data) != "a\n" || string(files["link"].Data) != "shared" {
		t.Errorf("Files = %v", files)
	}
	if _, err := repo.Files(t.Context(), commit, "bad", all); err == nil || !strings.Contains(err.Error(), "out is a link") {
		t.Errorf("a link out of the repository gave %v", err)
	}
	if got := must(repo.ReadFile(t.Context(), commit, "policy/link")); string(got) != "shared" {
		t.Errorf("ReadFile = %q", got)
	}
	if _, err := repo.ReadFile(t.Context(), commit, "absent"); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("an absent file gave %v", err)
	}
	if _, err := repo.ReadFile(t.Context(), "no-such-branch", "shared/x"); !errors.Is(err, gitrepo.ErrNoSuchCommit) {
		t.Errorf("an absent commit gave %v", err)
	}
}

func TestCleanHead(t *testing.T) {
	dir := t.TempDir()
	commit := commitFiles(t, dir, map[string]string{"policy/a": "1", ".gitignore": "ignored\n", "ignored/a": "1"})
	head := func(sub string) string { return gitrepo.Open(filepath.Join(dir, sub)).CleanHead(t.Context()) }
	must(0, os.WriteFile(filepath.Join(dir, "elsewhere"), nil, 0o600))
	if got := head("policy"); got != commit {
		t.Errorf("a clean folder is at %q, want %s", got, commit)
	}
	must(0, os.WriteFile(filepath.Join(dir, "policy/new"), nil, 0o600))
	if changed, ignored := head("policy"), head("ignored"); changed != "" || ignored != "" {
		t.Errorf("a changed folder is at %q and an ignored one at %q, want neither", changed, ignored)
	}
}

func TestTokenIsSentAndNeverShown(t *testing.T) {
	var password atomic.Value
	forge := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, sent, _ := r.BasicAuth()
		password.Store(sent)
		http.Error(w, "no access with "+sent, http.StatusForbidden)
	}))
	defer forge.Close()
	mirror := must(gitrepo.Mirror(t.Context(), t.TempDir(), gitrepo.Remote{URL: forge.URL + "/policy.git", Token: "test-secret"}))
	if err := mirror.Fetch(t.Context()); err == nil || strings.Contains(err.Error(), "test-secret") || password.Load() != "test-secret" {
		t.Errorf("Fetch = %v, and the forge saw %q", err, password.Load())
	}
	if got := (gitrepo.Remote{URL: "https://bot:pass@example.com/a.git"}).String(); got != "https://example.com/a.git" {
		t.Errorf("String = %q", got)
	}
}
