package pr

import (
	"context"
	"fmt"
	"regexp"
	"strconv"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/report"
)

// queueBranch matches a branch of GitHub's merge queue. It names the target, the
// pull request, and by convention the commit that the entry was built on.
var queueBranch = regexp.MustCompile(`^refs/heads/gh-readonly-queue/(.+)/pr-(\d+)-([0-9a-f]+)$`)

// maxQueue is the most entries that GitHub builds at once.
const maxQueue = 100

// QueueEntry is a commit that a merge queue built for a pull request.
type QueueEntry struct {
	Number int
	Commit string
	// Base is the commit that it was built on: that of the entry ahead, or one of
	// the target. Empty means the commit's first parent.
	Base string
}

// ParseQueueEntry reads the full name of a merge queue's branch, which points at commit.
func ParseQueueEntry(ref, commit string) (entry QueueEntry, ok bool) {
	match := queueBranch.FindStringSubmatch(ref)
	if match == nil {
		return QueueEntry{}, false
	}
	number, err := strconv.Atoi(match[2])
	entry = QueueEntry{Number: number, Commit: commit}
	if fullCommitID.MatchString(match[3]) {
		entry.Base = match[3]
	}
	return entry, err == nil
}

// Queued gathers the facts of a merge queue's commit. The pull request is judged
// on top of those ahead of it, and each of those must pass too, because they all
// land if this commit does. What a branch's name claims is confirmed with git.
func (g *Gate) Queued(ctx context.Context, entry QueueEntry) (*Facts, error) {
	f, tip, err := g.gatherQueued(ctx, entry)
	if err != nil {
		return nil, err
	}
	for base, depth := f.Subject.Base, 0; !g.Repo.Contains(ctx, tip, base); depth++ {
		ahead, err := g.entryAt(ctx, f.Subject.Target, base)
		if err == nil && depth == maxQueue {
			err = fmt.Errorf("more than %d pull requests are ahead in the merge queue", maxQueue)
		}
		if err != nil {
			return nil, err
		}
		theirs, _, err := g.gatherQueued(ctx, ahead)
		if err != nil {
			return nil, err
		}
		if theirs.Subject.Target != f.Subject.Target {
			return nil, fmt.Errorf("the merge queue of %s holds pull request %d, which is for %s", f.Subject.Target, ahead.Number, theirs.Subject.Target)
		}
		err = g.share(ctx, f, theirs, report.Finding{
			Rule:    ruleMergeQueue,
			Message: fmt.Sprintf("pull request %d is ahead in the merge queue, and would land with this one", ahead.Number),
			Fix:     fmt.Sprintf("Take pull request %d out of the queue, and queue this one again.", ahead.Number),
		})
		if err != nil {
			return nil, err
		}
		base = theirs.Subject.Base
	}
	return f, nil
}

// gatherQueued gathers what one entry adds to its base. It also returns the target's tip.
func (g *Gate) gatherQueued(ctx context.Context, entry QueueEntry) (_ *Facts, tip string, err error) {
	pull, err := g.Client.Pull(ctx, entry.Number)
	if err != nil {
		return nil, "", err
	}
	if tip, err = g.Client.BranchTip(ctx, pull.Target); err != nil {
		return nil, "", err
	}
	refs := map[string]string{tip: "refs/heads/" + pull.Target, pull.Head: g.Client.Config().PullRef(pull.Number), entry.Commit: entry.Commit}
	if err := g.fetch(ctx, refs); err != nil {
		return nil, "", err
	}
	base := entry.Base
	if base == "" || base == entry.Commit || !g.Repo.Contains(ctx, entry.Commit, base) || !g.isMergeOf(ctx, entry.Commit, base, pull.Head) {
		if base, err = g.Repo.FirstParent(ctx, entry.Commit); err != nil {
			return nil, "", err
		}
		if !g.isMergeOf(ctx, entry.Commit, base, pull.Head) {
			err := fmt.Errorf("the merge queue's commit %s is not what merging pull request %d gives, so its approvals do not cover it", forge.Short(entry.Commit), pull.Number)
			return nil, "", diag.WithHint(err, queueAgain)
		}
	}
	f, err := g.newFacts(ctx, Subject{Number: pull.Number, URL: pull.URL, Target: pull.Target, Base: base, Head: entry.Commit, Queued: true})
	if err != nil {
		return nil, "", err
	}
	fork, err := g.Repo.MergeBase(ctx, base, pull.Head)
	if err != nil {
		return nil, "", err
	}
	return f, tip, g.inquire(f).finish(ctx, span{owners: tip, fork: fork, head: pull.Head, before: base, after: entry.Commit}, pull)
}

const queueAgain = "take the pull request out of the merge queue, and queue it again"

// QueueEntries lists the entries of the merge queues of the repository's branches.
func QueueEntries(ctx context.Context, config forge.Config, repo *gitrepo.Repo) ([]QueueEntry, error) {
	refs, err := repo.RemoteRefs(ctx, gitrepo.Remote{URL: config.CloneURL(), Token: config.Token}, "refs/heads/gh-readonly-queue/*")
	var entries []QueueEntry
	for _, ref := range refs {
		if entry, ok := ParseQueueEntry(ref.Name, ref.ID); ok {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// entryAt finds the entry whose commit is given: by its branch or, if that is gone, by the head that it merges.
func (g *Gate) entryAt(ctx context.Context, target, commit string) (QueueEntry, error) {
	entries, err := QueueEntries(ctx, g.Client.Config(), g.Repo)
	if err != nil {
		return QueueEntry{}, err
	}
	for _, entry := range entries {
		if entry.Commit == commit {
			return entry, nil
		}
	}
	parents, err := g.Repo.Parents(ctx, commit)
	if err != nil {
		return QueueEntry{}, err
	}
	open, err := g.Client.OpenPulls(ctx)
	if err != nil {
		return QueueEntry{}, err
	}
	for _, pull := range open {
		if len(parents) == 2 && pull.Head == parents[1] && pull.Target == target {
			return QueueEntry{Number: pull.Number, Commit: commit}, nil
		}
	}
	err = fmt.Errorf("the merge queue's commit holds %s, which is not on %s and belongs to no queued pull request", forge.Short(commit), target)
	return QueueEntry{}, diag.WithHint(err, queueAgain)
}
