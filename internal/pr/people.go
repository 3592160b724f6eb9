package pr

import (
	"context"
	"errors"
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
}

func (g *Gate) inquire(f *Facts) *inquiry {
	f.PR = bundles.PullRequest{Pushers: []string{}, Approvals: []string{}, Teams: map[string][]string{}}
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

// askAbout learns a pull request's author, pushers and approvals, as far as a rule can read them.
func (q *inquiry) askAbout(ctx context.Context, pull forge.Pull, inTarget func(commit string) bool) {
	q.setAuthor(pull.Author, nil)
	if !slices.ContainsFunc(q.Policy.Forge.Rules(), func(r bundles.Rule) bool { return r.Reads("input", "pr") || r.Reads("input", "objects") }) {
		return
	}
	pushes, pushErr := patiently(ctx, q.Patience, func() ([]forge.Push, error) {
		return forge.Pushers(pull, q.Client.Pushes(ctx, pull.Source), inTarget)
	})
	q.settle(bundles.FactPushers, pushErr)
	for _, push := range slices.Backward(pushes) {
		q.name(&q.facts.PR.Pushers, push.By)
	}
	reviews, err := patiently(ctx, q.Patience, func() ([]forge.Review, error) { return q.Client.Reviews(ctx, pull) })
	q.facts.Reviews = forge.Tally(pull, reviews, pushes)
	// Without the pushers, nobody can say that an approver is not one of them.
	if err == nil && slices.ContainsFunc(q.facts.Reviews, counts) {
		err = pushErr
	}
	if !q.settle(bundles.FactApprovals, err) {
		q.facts.Reviews = slices.DeleteFunc(q.facts.Reviews, counts)
	}
	for _, approval := range q.facts.Reviews {
		if counts(approval) {
			q.name(&q.facts.PR.Approvals, approval.By)
		}
	}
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

// askForTeams looks up the teams that the rules come to, and no others.
func (q *inquiry) askForTeams(ctx context.Context) {
	asked := map[bundles.Fact]bool{}
	for more := true; more && ctx.Err() == nil; {
		more = false
		for _, finding := range q.Policy.Forge.Decide(ctx, q.facts.ForgeInput, q.facts.At).Unchecked {
			for _, fact := range finding.Needs {
				if team, isTeam := fact.Team(); isTeam && !asked[fact] {
					more = q.settle(fact, q.askForTeam(ctx, team)) || more
				} else if fact == bundles.FactTeams && !asked[fact] {
					more = q.settle(fact, q.askForAllTeams(ctx)) || more
				}
				asked[fact] = true
			}
		}
	}
}

func (q *inquiry) askForAllTeams(ctx context.Context) error {
	teams, err := q.Client.Teams(ctx)
	for i := 0; err == nil && i < len(teams); i++ {
		err = q.askForTeam(ctx, teams[i])
	}
	return err
}

func (q *inquiry) askForTeam(ctx context.Context, team string) error {
	members, err := q.Client.Members(ctx, team)
	if errors.Is(err, forge.ErrNoTeam) {
		q.facts.Notes = append(q.facts.Notes, "the forge has no team "+team+", so nobody can approve for it")
	} else if err != nil {
		return err
	}
	logins := []string{}
	for _, person := range q.people {
		if slices.ContainsFunc(members, person.Is) {
			logins = append(logins, person.Login)
		}
	}
	q.facts.PR.Teams[team] = logins
	return nil
}
