package gitrepo

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"github.com/remit/remit/internal/diag"
)

// Snapshot returns a commit of the work tree as it is, with the files that are
// untracked and not ignored. It leaves the index and every branch alone.
func (r *Repo) Snapshot(ctx context.Context) (string, error) {
	dir, err := os.MkdirTemp("", "remit-index-")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(dir)
	index, err := r.Run(ctx, "rev-parse", "--path-format=absolute", "--git-path", "index")
	if err != nil {
		return "", err
	}
	// A copy of the index keeps what it knows: the files that are tracked although ignored, and those outside a sparse checkout.
	scratch := *r
	scratch.index = filepath.Join(dir, "index")
	if data, err := os.ReadFile(strings.TrimSpace(string(index))); err == nil {
		if err := os.WriteFile(scratch.index, data, 0o600); err != nil {
			return "", err
		}
		// Git trusts a file's size and time only if they are older than the index, and the copy is new.
		info, err := os.Stat(strings.TrimSpace(string(index)))
		if err == nil {
			err = os.Chtimes(scratch.index, info.ModTime(), info.ModTime())
		}
		if err != nil {
			return "", err
		}
	}
	if _, err := scratch.Run(ctx, "add", "--all"); err != nil {
		return "", err
	}
	tree, err := scratch.Run(ctx, "write-tree")
	if err != nil {
		return "", err
	}
	return r.commitTree(ctx, strings.TrimSpace(string(tree)), "")
}

// DefaultBranch names the branch that changes are usually merged into: the one that origin names, or else main or master.
func (r *Repo) DefaultBranch(ctx context.Context) (string, error) {
	if out, err := r.Run(ctx, "symbolic-ref", "--short", "--quiet", "refs/remotes/origin/HEAD"); err == nil {
		return strings.TrimSpace(string(out)), nil
	}
	for _, name := range []string{"origin/main", "origin/master", "main", "master"} {
		if _, err := r.Resolve(ctx, name); !errors.Is(err, ErrNoSuchCommit) {
			return name, err
		}
	}
	return "", diag.WithHint(errors.New("the repository has no branch main or master, and origin names no default"), "name the branch or commit to compare with")
}
