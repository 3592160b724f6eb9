package gitrepo

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// FetchFrom fetches commits, by ref or by full id, into any repository. It
// changes no branch. A shallow repository gets their history to that depth,
// or all of it if depth is 0.
func (r *Repo) FetchFrom(ctx context.Context, remote Remote, depth int, revisions ...string) error {
	args := []string{"fetch", "--quiet", "--no-tags", "--no-recurse-submodules", "--no-write-fetch-head", "--no-auto-gc"}
	if shallow := r.IsShallow(ctx); shallow && depth == 0 {
		args = append(args, "--unshallow")
	} else if shallow {
		args = append(args, fmt.Sprint("--depth=", depth))
	}
	// The address is named outright, as a checkout's own origin may be a fork.
	args = append(append(args, "--", remote.URL), revisions...)
	if _, err := (&Repo{dir: r.dir, remote: remote}).Run(ctx, args...); err != nil {
		return fmt.Errorf("fetch %s: %w", remote, err)
	}
	return nil
}

// IsShallow reports whether the repository's history is cut off.
func (r *Repo) IsShallow(ctx context.Context) bool {
	out, _ := r.Run(ctx, "rev-parse", "--is-shallow-repository") // An error shows at the next use.
	return strings.TrimSpace(string(out)) == "true"
}

// ErrUnrelated is returned for two commits that share no history.
var ErrUnrelated = errors.New("the commits share no history")

// MergeBase returns the best common ancestor of two commits.
func (r *Repo) MergeBase(ctx context.Context, a, b string) (string, error) {
	out, err := r.Run(ctx, "merge-base", "--end-of-options", a, b)
	if saidNo(err) {
		return "", ErrUnrelated
	}
	return strings.TrimSpace(string(out)), err
}

// Contains reports whether commit is known to be tip or one of its ancestors.
func (r *Repo) Contains(ctx context.Context, tip, commit string) bool {
	_, err := r.Run(ctx, "merge-base", "--is-ancestor", "--end-of-options", commit, tip)
	return err == nil
}

// saidNo recognises the status by which git answers a question in the negative.
func saidNo(err error) bool {
	failed, ok := errors.AsType[*Error](err)
	return ok && failed.ExitCode == 1
}

// Commits lists a range such as a..b, newest first. Options go to git rev-list.
func (r *Repo) Commits(ctx context.Context, revisions string, options ...string) ([]string, error) {
	args := append(append([]string{"rev-list"}, options...), "--end-of-options", revisions, "--")
	out, err := r.Run(ctx, args...)
	return strings.Fields(string(out)), err
}

// Parents returns a commit's parents.
func (r *Repo) Parents(ctx context.Context, commit string) ([]string, error) {
	line, err := r.Commits(ctx, commit, "--parents", "--max-count=1")
	if err != nil || len(line) == 0 {
		return nil, err
	}
	return line[1:], nil
}

// ErrConflict is returned for a merge that git cannot finish alone.
var ErrConflict = errors.New("the merge has conflicts")

// Merge returns a commit, on no branch, with what merging head into target
// would give. It touches neither the index nor the work tree, and needs git 2.38.
func (r *Repo) Merge(ctx context.Context, target, head string) (string, error) {
	out, err := r.Run(ctx, "merge-tree", "--write-tree", "--no-messages", "--end-of-options", target, head)
	if saidNo(err) {
		return "", ErrConflict
	}
	if err != nil {
		return "", err
	}
	return r.commitTree(ctx, strings.TrimSpace(string(out)), "parent "+target+"\nparent "+head+"\n")
}

// EmptyCommit returns a commit without files, to compare a repository's first commit with.
func (r *Repo) EmptyCommit(ctx context.Context) (string, error) {
	tree, err := r.RunWithInput(ctx, strings.NewReader(""), "mktree")
	if err != nil {
		return "", err
	}
	return r.commitTree(ctx, strings.TrimSpace(string(tree)), "")
}

// commitTree writes the object itself, so that it needs no identity and has the same id every time.
func (r *Repo) commitTree(ctx context.Context, tree, parents string) (string, error) {
	const who = " Remit <remit@invalid> 0 +0000\n"
	text := "tree " + tree + "\n" + parents + "author" + who + "committer" + who + "\nFor comparison\n"
	out, err := r.RunWithInput(ctx, strings.NewReader(text), "hash-object", "-t", "commit", "-w", "--stdin")
	return strings.TrimSpace(string(out)), err
}

// FirstParent returns the commit before the given one, which for the first of all is [Repo.EmptyCommit].
func (r *Repo) FirstParent(ctx context.Context, commit string) (string, error) {
	parents, err := r.Parents(ctx, commit)
	switch {
	case err != nil:
		return "", err
	case len(parents) == 0:
		return r.EmptyCommit(ctx)
	}
	return parents[0], nil
}
