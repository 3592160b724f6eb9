package pr

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// inquiry fills in who stands behind a change. What the forge will not say stays unknown.
type inquiry struct {
	*Gate
	facts *Facts
	// people are those whose teams matter.
	people []forge.User
	// withheld are the approvers whose approvals might count, if all the facts were known.
	withheld []forge.User
}

func (g *Gate) inquire(f *Facts) *inquiry {
	f.PR = bundles.PullRequest{Target: f.Subject.Target, Pushers: []string{}, Approvals: []string{}, Teams: map[string][]string{}}
	f.Unknown = []bundles.Fact{bundles.FactAuthor, bundles.FactPushers, bundles.FactApprovals, bundles.FactTeams, bundles.FactOtherTeams}
	f.Refusals = map[bundles.Fact]diag.Fault{}
	return &inquiry{Gate: g, facts: f}
}

// settle records that a fact is known, or why not.
func (q *inquiry) settle(fact bundles.Fact, err error) (known bool) {
	if err != nil {
		q.facts.Refusals[fact] = diag.Fault{Message: err.Error(), Hint: diag.Hint(err)}
		return false
	}
	q.facts.Unknown = slices.DeleteFunc(q.facts.Unknown, func(f bundles.Fact) bool { return f == fact })
	return true
}

func (q *inquiry) name(list *[]string, user forge.User) {
	if !slices.ContainsFunc(q.people, user.Is) {
		q.people = append(q.people, user)
	}
	if !slices.Contains(*list, user.Login) {
		*list = append(*list, user.Login)
	}
}

func (q *inquiry) setAuthor(author forge.User, err error) {
	if err == nil && author.ID == 0 {
		err = diag.WithHint(errors.New("the author's account no longer exists"), "open the pull request again")
	}
	if q.settle(bundles.FactAuthor, err) {
		q.facts.PR.Author, q.people = author.Login, append(q.people, author)
	}
}

// askAbout learns a pull request's author, pushers and approvals, as far as a
// rule can read them. Tip is the target branch without the pull request.
func (q *inquiry) askAbout(ctx context.Context, pull forge.Pull, tip string) {
	q.setAuthor(pull.Author, nil)
	readsPeople := func(r bundles.Rule) bool { return r.Reads("input", "pr") || r.Reads("input", "objects") }
	if !q.AskAlways && len(q.facts.UnknownSources) == 0 && !slices.ContainsFunc(q.Policy.Forge.Rules(), readsPeople) {
		return
	}
	pushes, pushErr := forge.AwaitPushes(ctx, q.Client, pull.Source, q.Patience, func() ([]forge.Push, error) {
		return forge.Pushers(pull, q.Client.Pushes(ctx, pull.Source), func(commit string) bool { return q.Repo.Contains(ctx, tip, commit) })
	})
	q.settle(bundles.FactPushers, pushErr)
	pushes = slices.DeleteFunc(pushes, func(p forge.Push) bool { return q.isUpdate(ctx, tip, p.Before, p.After) })
	for _, push := range slices.Backward(pushes) {
		q.name(&q.facts.PR.Pushers, push.By)
	}
	reviews, err := patiently(ctx, q.Patience, func() ([]forge.Review, error) { return q.Client.Reviews(ctx, pull) })
	for i, review := range reviews {
		reviews[i].Carried = review.Approved && !review.Dismissed && q.isUpdate(ctx, tip, review.Commit, pull.Head)
	}
	q.facts.Reviews = forge.Tally(pull, reviews, pushes)
	if err == nil && slices.ContainsFunc(q.facts.Reviews, counts) {
		// Without the pushers, nobody can say that an approver is not one of them.
		err = cmp.Or(pushErr, q.dropOwnApprovals(ctx))
	}
	known := q.settle(bundles.FactApprovals, err)
	for _, approval := range q.facts.Reviews {
		switch {
		case counts(approval) && known:
			q.name(&q.facts.PR.Approvals, approval.By)
			q.noteCarried(approval, pull)
		case counts(approval):
			q.withheld = append(q.withheld, approval.By)
		}
	}
	if !known {
		q.facts.Reviews = slices.DeleteFunc(q.facts.Reviews, counts)
	}
}

func (q *inquiry) noteCarried(approval forge.Approval, pull forge.Pull) {
	if approval.CarriedFrom != "" {
		q.facts.Notes = append(q.facts.Notes, fmt.Sprintf("the approval of %s was for %s, and still counts: only updates from %s came after it",
			approval.By, forge.Short(approval.CarriedFrom), pull.Target))
	}
}

// dropOwnApprovals keeps whoever can use one of the gate's tokens from approving with it.
func (q *inquiry) dropOwnApprovals(ctx context.Context) error {
	own, err := q.Client.OwnAccounts(ctx)
	for i, approval := range q.facts.Reviews {
		if counts(approval) && slices.ContainsFunc(own, approval.By.Is) {
			q.facts.Reviews[i].Dropped = "it comes from the account whose token this check uses"
		}
	}
	return err
}

func counts(a forge.Approval) bool { return a.Dropped == "" }

// patiently asks again while the forge's records lag behind a push.
func patiently[T any](ctx context.Context, patience time.Duration, ask func() (T, error)) (T, error) {
	const pause = time.Second
	for waited := time.Duration(0); ; waited += pause {
		answer, err := ask()
		if !errors.Is(err, forge.ErrNotYet) || waited >= patience {
			return answer, err
		}
		select {
		case <-ctx.Done():
			return answer, err
		case <-time.After(pause):
		}
	}
}
