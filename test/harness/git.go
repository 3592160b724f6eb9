package harness

import (
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

// GitEnv gives git an author, and none of the machine's own settings.
var GitEnv = []string{
	"GIT_CONFIG_GLOBAL=" + os.DevNull, "GIT_CONFIG_NOSYSTEM=1", "GIT_TERMINAL_PROMPT=0",
	"GIT_AUTHOR_NAME=Test Author", "GIT_AUTHOR_EMAIL=author@example.com",
	"GIT_COMMITTER_NAME=Test Author", "GIT_COMMITTER_EMAIL=author@example.com",
}

// Repo is a git checkout on the branch main. Its origin is a bare repository of its own.
type Repo struct {
	Dir string
	URL string // The origin, as a file:// URL.
}

// NewRepo makes an empty repository.
func NewRepo(t testing.TB) *Repo {
	t.Helper()
	origin := filepath.Join(t.TempDir(), "origin.git")
	r := &Repo{Dir: t.TempDir(), URL: "file://" + origin}
	r.Git(t, "init", "--quiet", "--initial-branch=main", "--bare", origin)
	r.Git(t, "init", "--quiet", "--initial-branch=main")
	r.Git(t, "remote", "add", "origin", r.URL)
	return r
}

// Git runs git in the checkout, and returns its trimmed output.
func (r *Repo) Git(t testing.TB, args ...string) string {
	t.Helper()
	git := Program(t, "git", args...).In(r.Dir).With(GitEnv...)
	return strings.TrimSpace(git.Expect(t, 0).Stdout)
}

// Write writes a file of the checkout.
func (r *Repo) Write(t testing.TB, name, content string) {
	t.Helper()
	WriteFile(t, filepath.Join(r.Dir, filepath.FromSlash(name)), content)
}

// Commit commits every change, and returns the commit's id.
func (r *Repo) Commit(t testing.TB, message string) string {
	t.Helper()
	r.Git(t, "add", "--all")
	r.Git(t, "commit", "--quiet", "--message", message)
	return r.Git(t, "rev-parse", "HEAD")
}

// Push commits every change and pushes the current branch. It returns the commit's id.
func (r *Repo) Push(t testing.TB, message string) string {
	t.Helper()
	commit := r.Commit(t, message)
	r.Git(t, "push", "--quiet", "origin", "HEAD")
	return commit
}

// Serve lets anybody fetch the origin of a [NewRepo] over HTTP, and returns its URL there.
func (r *Repo) Serve(t testing.TB) string {
	t.Helper()
	origin := strings.TrimPrefix(r.URL, "file://")
	server := httptest.NewServer(&cgi.Handler{
		Path: Tool(t, "git"), Args: []string{"http-backend"},
		Env: []string{"GIT_PROJECT_ROOT=" + filepath.Dir(origin), "GIT_HTTP_EXPORT_ALL=1"},
	})
	t.Cleanup(server.Close)
	return server.URL + "/" + filepath.Base(origin)
}
