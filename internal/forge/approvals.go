package forge

import (
	"fmt"
	"slices"
	"time"
)

// Approval is what became of one reviewer's approval.
type Approval struct {
	By User `json:"by"`
	// Dropped says why it does not count. It is empty if it does.
	Dropped string `json:"dropped,omitempty"`
	// Inferred says that the forge gave the approval's time but not its commit.
	Inferred bool `json:"inferred,omitempty"`
	// CarriedFrom is the earlier head that was approved, if only updates from the target came after it.
	CarriedFrom string `json:"carriedFrom,omitempty"`
}

// Tally returns an entry for each person who ever approved. An approval
// counts only if it is its reviewer's latest verdict, is not dismissed, is for
// the current head (or is [Review.Carried]) and target, and comes from neither
// the author nor a pusher. Reviews are oldest first and pushes newest first, as
// [Pushers] gives them.
func Tally(pull Pull, reviews []Review, pushes []Push) []Approval {
	var approvers []User
	latest := map[int64]Review{}
	for _, review := range reviews {
		latest[review.By.ID] = review
		known := slices.ContainsFunc(approvers, func(u User) bool { return u.ID == review.By.ID })
		if review.Approved && !known {
			approvers = append(approvers, review.By)
		}
	}
	approvals := make([]Approval, len(approvers))
	for i, by := range approvers {
		review := latest[by.ID]
		approvals[i] = Approval{By: review.By, Dropped: whyDropped(pull, review, pushes), Inferred: review.Inferred}
		if review.Carried && approvals[i].Dropped == "" {
			approvals[i].CarriedFrom = review.Commit
		}
	}
	return approvals
}

func whyDropped(pull Pull, review Review, pushes []Push) string {
	switch {
	case review.By.ID == 0:
		return "the account no longer exists"
	case !review.Approved:
		return "they have since asked for changes"
	case review.Dismissed:
		return "it was dismissed"
	case review.By.Is(pull.Author):
		return "they are the author"
	case slices.ContainsFunc(pushes, func(p Push) bool { return p.By.Is(review.By) }):
		return "they pushed to this pull request"
	case review.Commit == "" || len(review.Commit) != len(pull.Head):
		return "it names no full commit id"
	case review.Commit != pull.Head && !review.Carried:
		return fmt.Sprintf("it was for %s, and the head is now %s", Short(review.Commit), Short(pull.Head))
	case review.Movable && len(pushes) > 0 && review.At.Before(pushes[0].At):
		return "it was given before the last push"
	case review.Retargeted:
		return "the target branch has changed since"
	case pull.Merged() && review.At.After(pull.MergedAt):
		return "it was given after the merge"
	}
	return ""
}

// Short abbreviates a commit id for display.
func Short(commit string) string { return commit[:min(len(commit), 8)] }

// OrderReviews sorts reviews by time, and marks those that are no later than a
// change of target. A tie goes against the review.
func OrderReviews(reviews []Review, retargets []time.Time) []Review {
	slices.SortStableFunc(reviews, func(a, b Review) int { return a.At.Compare(b.At) })
	for i, review := range reviews {
		reviews[i].Retargeted = slices.ContainsFunc(retargets, func(at time.Time) bool { return !at.Before(review.At) })
	}
	return reviews
}
