package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// CommitFiles returns a commit, on no branch, that gives some of its parent's files another content.
// Each must be a regular file already, and keeps its mode.
func (r *Repo) CommitFiles(ctx context.Context, parent string, files map[string][]byte, message string) (string, error) {
	tree := parent + "^{tree}"
	for _, name := range slices.Sorted(maps.Keys(files)) {
		blob, err := r.RunWithInput(ctx, bytes.NewReader(files[name]), "hash-object", "-w", "--no-filters", "--stdin")
		if err != nil {
			return "", err
		}
		if tree, err = r.replaceBlob(ctx, tree, name, strings.TrimSpace(string(blob))); err != nil {
			return "", fmt.Errorf("write %s: %w", name, err)
		}
	}
	return r.commitAsRemit(ctx, tree, parent, message)
}

func (r *Repo) replaceBlob(ctx context.Context, tree, name, blob string) (string, error) {
	listing, err := r.Run(ctx, "ls-tree", "-z", "--end-of-options", tree)
	if err != nil {
		return "", err
	}
	first, rest, inFolder := strings.Cut(name, "/")
	entries := strings.Split(string(listing), "\x00")
	i := slices.IndexFunc(entries, func(entry string) bool { _, own, _ := strings.Cut(entry, "\t"); return own == first })
	if i < 0 || !inFolder && !strings.HasPrefix(entries[i], "100") {
		return "", fmt.Errorf("%s is not a regular file", name)
	}
	fields := strings.Fields(entries[i]) // The mode, the type and the id.
	if inFolder {
		if blob, err = r.replaceBlob(ctx, fields[2], rest, blob); err != nil {
			return "", err
		}
	}
	entries[i] = fmt.Sprintf("%s %s %s\t%s", fields[0], fields[1], blob, first)
	made, err := r.RunWithInput(ctx, strings.NewReader(strings.Join(entries, "\x00")), "mktree", "-z")
	return strings.TrimSpace(string(made)), err
}

// Revert returns a commit, on no branch, that follows tip and undoes what an earlier commit did
// to its first parent. It fails with [ErrConflict] if a later commit changed the same lines.
func (r *Repo) Revert(ctx context.Context, tip, commit, message string) (string, error) {
	parent, err := r.FirstParent(ctx, commit)
	if err != nil {
		return "", err
	}
	undone, err := r.commitAsRemit(ctx, parent+"^{tree}", commit, message)
	if err != nil {
		return "", err
	}
	merged, err := r.Merge(ctx, tip, undone)
	if err != nil {
		return "", err
	}
	return r.commitAsRemit(ctx, merged+"^{tree}", tip, message)
}

// commitAsRemit writes the object itself, so that no setting of the user's changes or signs it.
func (r *Repo) commitAsRemit(ctx context.Context, tree, parent, message string) (string, error) {
	id, err := r.Run(ctx, "rev-parse", "--verify", "--end-of-options", tree)
	if err != nil {
		return "", err
	}
	text := fmt.Sprintf("tree %s\nparent %s\nauthor %s\ncommitter %[3]s\n\n%s\n",
		bytes.TrimSpace(id), parent, fmt.Sprintf("Remit <remit@remit.invalid> %d +0000", time.Now().Unix()), strings.TrimSpace(message))
	out, err := r.RunWithInput(ctx, strings.NewReader(text), "hash-object", "-t", "commit", "-w", "--stdin")
	return strings.TrimSpace(string(out)), err
}

// MoveBranch moves a branch of a mirror's remote from one commit to another, and fails if the branch
// is anywhere else. An empty from creates the branch, and an empty to deletes it.
func (r *Repo) MoveBranch(ctx context.Context, branch, from, to string) error {
	ref := "refs/heads/" + branch
	if _, err := r.Run(ctx, "push", "--quiet", "--no-signed", "--force-with-lease="+ref+":"+from, "--", "origin", to+":"+ref); err != nil {
		return fmt.Errorf("push %s to %s: %w", branch, r.remote, err)
	}
	return nil
}
