// Package origin finds the merged pull request that brought a commit onto a branch.
//
// A forge's answer is only a lead. Gitea knows just the last commit of a
// merge, and lets a writer mark a pull request as merged by any commit. So
// [Find] names a pull request only if git confirms that the commit's change is
// that pull request's change.
package origin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
)

// MaxCommits is the most commits that a pull request may have and still be recognised after a rebase.
const MaxCommits = 250

// Origin says how a commit reached a branch.
type Origin struct {
	// Pull is nil if no pull request brought the commit.
	Pull *forge.Pull
	// Start is the branch as it was before Pull's first commit. It is empty without a Pull.
	Start string
	// Disputed is a pull request that the forge names for the commit, though it made another change.
	Disputed *forge.Pull
}

// Find looks for the pull request into branch that brought commit, in any merge
// style. Repo must hold the branch's history up to tip; Find fetches the heads
// of pull requests into it. Just after a merge, the forge may not know it yet.
func Find(ctx context.Context, client forge.Client, repo *gitrepo.Repo, branch, tip, commit string) (Origin, error) {
	leads := []string{commit}
	if kind := client.Config().Kind; kind == forge.Gitea || kind == forge.Forgejo {
		later, err := Descendants(ctx, repo, commit, tip)
		if err != nil {
			return Origin{}, err
		}
		leads = append(leads, later[:min(len(later), MaxCommits)]...)
	}
	for _, lead := range leads {
		pulls, err := client.MergedPulls(ctx, lead)
		if err != nil {
			return Origin{}, err
		}
		pulls = slices.DeleteFunc(pulls, func(p forge.Pull) bool { return p.Target != branch })
		for _, pull := range pulls {
			start, err := confirm(ctx, client.Config(), repo, pull, commit)
			if err != nil {
				return Origin{}, err
			}
			if start != "" {
				return Origin{Pull: &pull, Start: start}, nil
			}
		}
		if len(pulls) > 0 && lead == commit {
			return Origin{Disputed: &pulls[0]}, nil
		}
		if len(pulls) > 0 {
			break
		}
	}
	return Origin{}, nil
}

// Descendants lists the commits on tip's first-parent line that contain commit, oldest first.
func Descendants(ctx context.Context, repo *gitrepo.Repo, commit, tip string) ([]string, error) {
	line, err := repo.Commits(ctx, commit+".."+tip, "--first-parent", "--reverse")
	if err != nil {
		return nil, err
	}
	// Once a commit on the line contains it, so does every later one.
	first, _ := slices.BinarySearchFunc(line, commit, func(candidate, commit string) int {
		if repo.Contains(ctx, candidate, commit) {
			return 1
		}
		return -1
	})
	return line[first:], nil
}

// confirm returns where the pull request's commits start on the branch, or "" if commit is not one of them.
func confirm(ctx context.Context, config forge.Config, repo *gitrepo.Repo, pull forge.Pull, commit string) (string, error) {
	if !repo.Contains(ctx, pull.MergeCommit, commit) {
		return "", nil
	}
	if err := fetchIfMissing(ctx, config, repo, pull.Head); err != nil {
		return "", err
	}
	m := merge{repo: repo, pull: pull}
	var err error
	if m.fork, err = repo.MergeBase(ctx, pull.Base, pull.Head); err != nil {
		return "", err
	}
	if m.own, err = repo.Commits(ctx, m.fork+".."+pull.Head); err != nil {
		return "", err
	}
	parents, err := repo.Parents(ctx, pull.MergeCommit)
	switch {
	case err != nil:
		return "", err
	case pull.MergeCommit == pull.Head && slices.Contains(m.own, commit): // A fast-forward.
		return m.fork, nil
	case pull.MergeCommit == pull.Head:
		return "", nil
	case len(parents) > 1:
		return m.startOfMerge(ctx, parents[0], commit)
	}
	return m.startOfRun(ctx, commit)
}

// merge is a merged pull request, as git sees it.
type merge struct {
	repo *gitrepo.Repo
	pull forge.Pull
	fork string   // Where it left its target.
	own  []string // Its commits.
	// edits holds what it changed as a whole, then commit by commit, as far as they were needed.
	edits [][]string
}

// startOfMerge handles a merge commit, and the commits on its second parent.
func (m *merge) startOfMerge(ctx context.Context, onto, commit string) (string, error) {
	if m.repo.Contains(ctx, onto, commit) {
		return "", nil
	}
	if made, err := m.made(ctx, commit); err != nil || !made {
		return "", err
	}
	return m.repo.MergeBase(ctx, onto, commit)
}

// startOfRun handles a squash or a rebase: a run of commits that ends in the merge commit.
func (m *merge) startOfRun(ctx context.Context, commit string) (string, error) {
	line, err := m.repo.Commits(ctx, m.pull.MergeCommit, "--first-parent", fmt.Sprint("--max-count=", MaxCommits+1))
	if err != nil {
		return "", err
	}
	start := ""
	for i := slices.Index(line, commit); i >= 0 && i < len(m.own) && i+1 < len(line); i++ {
		if made, err := m.made(ctx, line[i]); err != nil || !made {
			return start, err
		}
		start = line[i+1]
	}
	return start, nil
}

// made reports whether a commit changes nothing that the pull request did not.
func (m *merge) made(ctx context.Context, commit string) (bool, error) {
	if slices.Contains(m.own, commit) {
		return true, nil
	}
	edits, err := m.repo.Edits(ctx, commit+"^", commit)
	if err != nil {
		return false, err
	}
	for i := range 1 + min(len(m.own), MaxCommits) {
		theirs, err := m.editsOf(ctx, i)
		if err != nil {
			return false, err
		}
		if !slices.ContainsFunc(edits, func(edit string) bool { return !slices.Contains(theirs, edit) }) {
			return true, nil
		}
	}
	// The edits also differ when the target had renamed a file, or made part of the change already.
	parent, err := m.repo.Resolve(ctx, commit+"^")
	if err != nil || commit != m.pull.MergeCommit {
		return false, err
	}
	merged, err := m.repo.Merge(ctx, parent, m.pull.Head)
	if errors.Is(err, gitrepo.ErrConflict) {
		return false, nil
	}
	if err != nil {
		return false, err
	}
	differences, err := m.repo.Diff(ctx, merged, commit)
	return len(differences) == 0, err
}

// editsOf must be called with i counting up from 0.
func (m *merge) editsOf(ctx context.Context, i int) ([]string, error) {
	if i == len(m.edits) {
		from, to := m.fork, m.pull.Head
		if i > 0 {
			from, to = m.own[i-1]+"^", m.own[i-1]
		}
		edits, err := m.repo.Edits(ctx, from, to)
		if err != nil {
			return nil, err
		}
		m.edits = append(m.edits, edits)
	}
	return m.edits[i], nil
}
