package gitea

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/forge"
)

type review struct {
	ID        int64
	User      account
	State     string
	Dismissed bool
	CommitID  string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
	// Comments counts the review's comments on lines of code.
	Comments int `json:"comments_count"`
}

func (r review) isVerdict() bool { return r.State == "APPROVED" || r.State == "REQUEST_CHANGES" }

// Reviews implements [forge.Client]. It does not use the stale and official
// flags: they lag, and stay set through a change of target or of team.
func (c *Client) Reviews(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	// Only other people's pending reviews are hidden, and each person has at most one.
	const gap = 2
	path := fmt.Sprintf("%s/pulls/%d/reviews", c.repo, pull.Number)
	listed, err := sparsePages(ctx, c.api, path, func(r review) int64 { return r.ID }, func([]review) int { return gap })
	if err != nil || !slices.ContainsFunc(listed, review.isVerdict) {
		return nil, forge.Explain(err, "list the reviews", readRepo)
	}
	submitted, lastRetarget, err := c.timeline(ctx, pull.Number, listed)
	if err != nil {
		return nil, err
	}
	listed = slices.DeleteFunc(listed, func(r review) bool { return !r.isVerdict() })
	slices.SortFunc(listed, func(a, b review) int {
		return cmp.Or(cmp.Compare(submitted[a.ID], submitted[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	reviews := make([]forge.Review, len(listed))
	for i, r := range listed {
		reviews[i] = forge.Review{
			By: r.User.user(), Approved: r.State == "APPROVED", Dismissed: r.Dismissed,
			At: r.Submitted, Commit: strings.ToLower(r.CommitID), Retargeted: submitted[r.ID] < lastRetarget,
		}
	}
	return reviews, nil
}

type event struct {
	ID       int64
	Type     string
	ReviewID int64 `json:"review_id"`
}

// timeline returns the ids of the events that submitted each review and that
// last changed the target. Ids order what times in whole seconds cannot.
func (c *Client) timeline(ctx context.Context, number int, reviews []review) (submitted map[int64]int64, lastRetarget int64, err error) {
	path := fmt.Sprintf("%s/issues/%d/timeline", c.repo, number)
	events, err := sparsePages(ctx, c.api, path, func(e event) int64 { return e.ID }, func(read []event) int { return timelineGap(read, reviews) })
	if err != nil {
		return nil, 0, forge.Explain(err, "read the pull request's timeline", readIssues)
	}
	submitted = map[int64]int64{}
	for _, event := range events {
		switch event.Type {
		case "review":
			submitted[event.ReviewID] = event.ID
		case "change_target_branch":
			lastRetarget = max(lastRetarget, event.ID)
		}
	}
	return submitted, lastRetarget, nil
}

// timelineGap says how many empty pages in a row end a timeline. Comments on
// lines of code are hidden from it, and an author can write any number of them
// in a pending review to push a change of target out of sight. Two things show
// that there is more to come: a verdict whose event has not been read, and the
// lack of a push event, since a change of target deletes those before it and
// adds one after it.
func timelineGap(read []event, reviews []review) int {
	const (
		margin = 3
		// smallestPage is the least that a server is taken to put on a page.
		smallestPage = 10
	)
	hidden, sawPush, sawReview := 0, false, map[int64]bool{}
	for _, e := range read {
		sawPush = sawPush || e.Type == "pull_push"
		sawReview[e.ReviewID] = sawReview[e.ReviewID] || e.Type == "review"
	}
	for _, r := range reviews {
		if r.isVerdict() && !sawReview[r.ID] {
			return maxPages
		}
		hidden += r.Comments
	}
	if !sawPush {
		return maxPages
	}
	return margin + hidden/smallestPage
}
