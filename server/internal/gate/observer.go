package gate

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/forge"
)

// allTeams stands for the list of teams, among the names of teams.
const allTeams = "*"

// observer is the client for one decision. It notes what the forge said, so that the sweep can tell when that changes.
type observer struct {
	forge.Client
	run *run
	// pull is the pull request that is being judged, as it was last read. It is zero for any other subject.
	pull    forge.Pull
	reviews string
	teams   map[string]string
	members map[string][]forge.User
}

func (r *run) observe(pull forge.Pull) *observer {
	return &observer{Client: r.client, run: r, pull: pull, teams: map[string]string{}, members: map[string][]forge.User{}}
}

func (o *observer) Pull(ctx context.Context, number int) (forge.Pull, error) {
	pull, err := o.Client.Pull(ctx, number)
	if err == nil && number == o.pull.Number {
		o.pull = pull
	}
	return pull, err
}

// OpenPulls gives only those that could share a status with the one being judged.
// The gate knows which they are, and listing all for each would cost the square of their number.
func (o *observer) OpenPulls(ctx context.Context) (open []forge.Pull, err error) {
	if o.pull.Number == 0 {
		return o.Client.OpenPulls(ctx)
	}
	known, err := o.run.DB.GatePulls(ctx, o.run.id, o.pull.Head)
	if err != nil {
		return nil, err
	}
	for _, other := range known {
		if other.Number == o.pull.Number {
			continue
		}
		pull, err := o.Client.Pull(ctx, other.Number)
		if err != nil && !isGone(err) {
			return nil, err
		}
		if err == nil && !pull.Closed {
			open = append(open, pull)
		}
	}
	return open, nil
}

func (o *observer) Reviews(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	reviews, err := o.Client.Reviews(ctx, pull)
	if pull.Number == o.pull.Number {
		o.reviews = digest(reviews)
	}
	return reviews, err
}

func (o *observer) Teams(ctx context.Context) ([]string, error) {
	names, err := o.Client.Teams(ctx)
	o.teams[allTeams] = answer(slices.Sorted(slices.Values(names)), err)
	return names, err
}

func (o *observer) Members(ctx context.Context, team string) ([]forge.User, error) {
	members, err := o.Client.Members(ctx, team)
	byID := slices.SortedFunc(slices.Values(members), func(a, b forge.User) int { return cmp.Compare(a.ID, b.ID) })
	o.teams[team], o.members[team] = answer(byID, err), members
	return members, err
}

// unanswered is what stands for an answer after a failure that says nothing of the team.
const unanswered = "?"

func answer[T any](list []T, err error) string {
	switch {
	case err == nil:
		return digest(list)
	case errors.Is(err, forge.ErrNoTeam) || forge.IsRefusal(err):
		return "refused"
	}
	return unanswered
}

// team gives the digest of a team as it is now. It asks the forge once.
func (o *observer) team(ctx context.Context, name string) string {
	if _, asked := o.teams[name]; !asked && name == allTeams {
		_, _ = o.Teams(ctx) // The digest holds the failure.
	} else if !asked {
		_, _ = o.Members(ctx, name)
	}
	return o.teams[name]
}
