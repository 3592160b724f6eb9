package pr

import (
	"context"
	"regexp"
	"slices"

	"github.com/remit/remit/internal/forge/origin"
)

var fullCommitID = regexp.MustCompile(`^([0-9a-f]{40}|[0-9a-f]{64})$`)

// isUpdate reports whether a branch moved from one commit to another only by
// taking in more of its target, whose tip is given, by a merge or a rebase.
//
// Git must prove it: the new commit has exactly the files that a merge without
// conflicts gives, and brings no commit that the old one or the target did not
// have. A resolved conflict, or an edit slipped into the merge, is somebody's
// own work. What git cannot prove, as when the old commit is gone, is no update.
func (g *Gate) isUpdate(ctx context.Context, tip, from, to string) bool {
	if from == to || !fullCommitID.MatchString(from) || !fullCommitID.MatchString(to) {
		return false
	}
	if g.fetch(ctx, map[string]string{from: from, to: to}) != nil {
		return false
	}
	takenIn, err := g.Repo.MergeBase(ctx, tip, to)
	if err != nil || g.Repo.Contains(ctx, from, takenIn) {
		return false
	}
	return g.isMergeOf(ctx, to, takenIn, from) && g.onlyReplays(ctx, tip, from, to)
}

// isMergeOf reports whether a commit has exactly the files that merging head into base gives.
func (g *Gate) isMergeOf(ctx context.Context, commit, base, head string) bool {
	merged, err := g.Repo.Merge(ctx, base, head)
	if err != nil {
		return false
	}
	differences, err := g.Repo.Diff(ctx, merged, commit)
	return err == nil && len(differences) == 0
}

// onlyReplays reports whether each commit that is new in to, other than a merge, repeats one that a rebase left behind in from.
func (g *Gate) onlyReplays(ctx context.Context, tip, from, to string) bool {
	added, ok := g.editsOnlyIn(ctx, to, from, tip)
	if !ok || len(added) == 0 {
		return ok
	}
	left, ok := g.editsOnlyIn(ctx, from, to, tip)
	return ok && !slices.ContainsFunc(added, func(edits []string) bool {
		return !slices.ContainsFunc(left, func(old []string) bool { return slices.Equal(old, edits) })
	})
}

// editsOnlyIn returns the edits of each commit, other than a merge, that head has and that other and tip lack.
func (g *Gate) editsOnlyIn(ctx context.Context, head, other, tip string) (edits [][]string, ok bool) {
	commits, err := g.Repo.Commits(ctx, head, "--no-merges", "^"+other, "^"+tip)
	if err != nil || len(commits) > origin.MaxCommits {
		return nil, false
	}
	for _, commit := range commits {
		made, err := g.Repo.Edits(ctx, commit+"^", commit)
		if err != nil {
			return nil, false
		}
		edits = append(edits, made)
	}
	return edits, true
}
