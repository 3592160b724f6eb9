package attribute

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/origin"
)

const maxSubject = 200

// landing is a commit, and how and when it reached its branch.
type landing struct {
	api.Commit
	// time is the forge's, if it has one, and otherwise the commit's own claim.
	time   time.Time
	revert string
	// branch is the one that it was merged or pushed to. It is empty if the history's branch does not have it.
	branch string
}

func (h *history) landing(ctx context.Context, i int) (landing, error) {
	id := h.commits[i]
	key := fmt.Sprint(h.branch, " ", h.guessed, " ", id)
	if known, ok := h.git.landings[key]; ok {
		return known, nil
	}
	l, err := h.git.claims(ctx, id)
	if err == nil && h.git.Contains(ctx, "refs/heads/"+h.branch, id) {
		err = h.findArrival(ctx, &l)
	}
	if err == nil {
		h.git.landings[key] = l
	}
	return l, err
}

// findArrival finds the pull request or the push that brought a commit. Whoever made a branch
// from the default one, or moved it up to there, did not bring the commits that it took over.
func (h *history) findArrival(ctx context.Context, l *landing) error {
	if err := h.git.findPull(ctx, h.branch, l); err != nil || l.Pull != nil {
		return err
	}
	main, err := h.git.defaultBranch(ctx)
	if err != nil {
		return err
	}
	takenOver := false
	if h.branch != main {
		if takenOver, err = h.git.onMainLine(ctx, l.ID); err != nil {
			return err
		}
	}
	if takenOver {
		err = h.git.findPull(ctx, main, l)
	}
	if err != nil || l.Pull != nil || h.guessed && !takenOver {
		return err
	}
	// Forges forget pushes, and not every token may list them. The pusher is then left out.
	if push, err := origin.Pushed(ctx, h.git.client, h.git.Repo, l.branch, l.ID); err == nil {
		l.Pusher, l.time = push.By.Login, push.At
	}
	return nil
}

func (m *mirror) findPull(ctx context.Context, branch string, l *landing) error {
	l.branch = branch
	tip, err := m.Resolve(ctx, "refs/heads/"+branch)
	if err != nil {
		return err
	}
	found, err := origin.Find(ctx, m.client, m.Repo, branch, tip, l.ID)
	if err != nil || found.Pull == nil {
		return err
	}
	l.time = found.Pull.MergedAt
	l.Pull, err = m.describe(ctx, *found.Pull)
	return err
}

// claims reads what a commit says of itself.
func (m *mirror) claims(ctx context.Context, id string) (landing, error) {
	out, err := m.Run(ctx, "show", "--no-patch", "--format=%ct%x00%P%x00%an <%ae>%x00%s", "--end-of-options", id)
	if err != nil {
		return landing{}, err
	}
	fields := strings.SplitN(string(out)+"\x00\x00\x00", "\x00", 5)
	seconds, _ := strconv.ParseInt(fields[0], 10, 64) // A broken date counts as old, which blames nobody.
	l := landing{time: time.Unix(seconds, 0), revert: "git revert " + id, Commit: api.Commit{
		ID: id, URL: m.client.Config().CommitURL(id),
		ClaimedAuthor: forge.Shorten(fields[2], maxSubject), Subject: forge.Shorten(fields[3], maxSubject),
	}}
	if len(strings.Fields(fields[1])) > 1 {
		l.revert = "git revert -m 1 " + id
	}
	return l, nil
}

func (m *mirror) describe(ctx context.Context, pull forge.Pull) (*api.PullRequest, error) {
	reviews, err := m.client.Reviews(ctx, pull)
	if err != nil {
		return nil, err
	}
	described := &api.PullRequest{
		Number: pull.Number, URL: m.client.Config().PullURL(pull.Number), Title: forge.Shorten(pull.Title, maxSubject),
		Author: pull.Author.Login, Merged: pull.MergedAt,
	}
	for _, approval := range forge.Tally(pull, reviews, nil) {
		if approval.Dropped == "" {
			described.Approvers = append(described.Approvers, approval.By.Login)
		}
	}
	return described, nil
}
