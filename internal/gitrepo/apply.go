package gitrepo

import (
	"context"
	"strings"
)

// Tree returns the id of a commit's files.
func (r *Repo) Tree(ctx context.Context, commit string) (string, error) {
	out, err := r.Run(ctx, "rev-parse", "--verify", "--end-of-options", commit+"^{tree}")
	return strings.TrimSpace(string(out)), err
}

// Apply returns a commit, on no branch, with the files of onto and the change
// that leads from one commit to another, as a cherry-pick would give. It fails
// with [ErrConflict] if the change does not apply. The same trees give the same commit.
func (r *Repo) Apply(ctx context.Context, onto, from, to string) (string, error) {
	// Git 2.38 cannot be told the merge base, so both sides become children of it.
	var sides [2]string
	for i, commit := range []string{onto, to} {
		tree, err := r.Tree(ctx, commit)
		if err != nil {
			return "", err
		}
		if sides[i], err = r.commitTree(ctx, tree, "parent "+from+"\n"); err != nil {
			return "", err
		}
	}
	return r.Merge(ctx, sides[0], sides[1])
}
