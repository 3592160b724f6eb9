package remotetest

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/gitrepo"
)

// Repo is a git repository with a work tree, on the branch main.
type Repo struct {
	// URL is where its site serves it.
	URL, Dir string
}

// AddRepo makes an empty repository, and serves it.
func (s *Site) AddRepo(t *testing.T, name string) *Repo {
	t.Helper()
	r := &Repo{URL: s.URL + "/git/" + name, Dir: filepath.Join(s.gitRoot, name)}
	if err := os.MkdirAll(r.Dir, 0o755); err != nil {
		t.Fatal(err)
	}
	r.Git(t, "init", "--quiet", "--initial-branch=main")
	return r
}

// Git runs git in the repository, and gives its output.
func (r *Repo) Git(t *testing.T, args ...string) string {
	t.Helper()
	out, err := gitrepo.Open(r.Dir).Run(t.Context(), append([]string{"-c", "user.name=Test", "-c", "user.email=test@example.test"}, args...)...)
	if err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(string(out))
}

// Commit writes files and commits them. It gives the commit's id.
func (r *Repo) Commit(t *testing.T, files map[string]string) string {
	t.Helper()
	WriteFiles(t, r.Dir, files)
	r.Git(t, "add", "--all")
	r.Git(t, "commit", "--quiet", "--allow-empty", "--message=Change")
	return r.Git(t, "rev-parse", "HEAD")
}

// WriteFiles writes files under a folder.
func WriteFiles(t *testing.T, dir string, files map[string]string) {
	t.Helper()
	for name, text := range files {
		file := filepath.Join(dir, name)
		if err := os.MkdirAll(filepath.Dir(file), 0o755); err != nil {
			t.Fatal(err)
		}
		if err := os.WriteFile(file, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}
