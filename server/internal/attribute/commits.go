package attribute

import (
	"context"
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
}

func (h *history) landing(ctx context.Context, i int) (landing, error) {
	id := h.commits[i]
	if known, ok := h.git.landings[id]; ok {
		return known, nil
	}
	l, err := h.git.claims(ctx, id)
	if err != nil {
		return l, err
	}
	tip, err := h.git.Resolve(ctx, "refs/heads/"+h.branch)
	if err != nil {
		return l, err
	}
	found, err := origin.Find(ctx, h.git.client, h.git.Repo, h.branch, tip, id)
	if err != nil {
		return l, err
	}
	if found.Pull != nil {
		l.time = found.Pull.MergedAt
		if l.Pull, err = h.git.describe(ctx, *found.Pull); err != nil {
			return l, err
		}
	} else if push, err := origin.Pushed(ctx, h.git.client, h.git.Repo, h.branch, id); err == nil {
		// Forges forget pushes, and not every token may list them. The pusher is then left out.
		l.Pusher, l.time = push.By.Login, push.At
	}
	h.git.landings[id] = l
	return l, nil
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
