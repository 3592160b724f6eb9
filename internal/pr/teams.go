package pr

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// askForTeams looks up the teams that the rules come to, and no others.
func (q *inquiry) askForTeams(ctx context.Context) {
	asked := map[bundles.Fact]bool{}
	var verdict bundles.Verdict
	for more := true; more && ctx.Err() == nil; {
		more = false
		verdict = q.Policy.Forge.Decide(ctx, q.facts.ForgeInput, q.facts.At)
		for _, finding := range verdict.Unchecked {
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
	q.doubtTeams(verdict)
}

// doubtTeams deals with people who are unknown. A team lists only the people
// behind the change, so it is incomplete without them, and a rule that read it
// may have been decided without ever looking at the unknown fact. Such teams
// become unknown too, for the same reason. The exception is a change that
// nobody has approved and that is refused in any case.
func (q *inquiry) doubtTeams(verdict bundles.Verdict) {
	f := q.facts
	cause, approvalsUnknown := f.Refusals[bundles.FactApprovals]
	pushersCause, pushersUnknown := f.Refusals[bundles.FactPushers]
	switch {
	case readsUnknownPeople(verdict):
		return // The change is undecided already.
	case len(q.withheld) > 0 && !pushersUnknown:
		return // Everyone is known, and listed in their teams.
	case approvalsUnknown:
		cause.Message = "the approvals are unknown: " + cause.Message
	case pushersUnknown && verdict.Denied():
		f.Notes = append(f.Notes, "no approval can count while the pushers are unknown: "+pushersCause.Message+"; "+pushersCause.Hint)
		return
	case pushersUnknown:
		cause = diag.Fault{Message: "the pushers are unknown: " + pushersCause.Message, Hint: pushersCause.Hint}
	default:
		return
	}
	for team := range f.PR.Teams {
		f.Refusals[bundles.TeamFact(team)] = cause
	}
	clear(f.PR.Teams)
	if !slices.Contains(f.Unknown, bundles.FactTeams) {
		f.Unknown, f.Refusals[bundles.FactTeams] = append(f.Unknown, bundles.FactTeams), cause
	}
}

func readsUnknownPeople(verdict bundles.Verdict) bool {
	aboutPeople := func(fact bundles.Fact) bool {
		return fact == bundles.FactApprovals || fact == bundles.FactPushers || fact == bundles.FactAuthor
	}
	return slices.ContainsFunc(verdict.Unchecked, func(f bundles.Finding) bool {
		return f.Enforcement == bundles.Deny && slices.ContainsFunc(f.Needs, aboutPeople)
	})
}

func (q *inquiry) askForAllTeams(ctx context.Context) error {
	teams, err := q.Client.Teams(ctx)
	for i := 0; err == nil && i < len(teams); i++ {
		err = q.askForTeam(ctx, teams[i])
	}
	return err
}

// askForTeam lists those of the people behind the change who are in a team. It
// leaves out the gate's own accounts: one may have joined only to be able to
// read the team, and whoever can use its token must not gain the team's authority.
func (q *inquiry) askForTeam(ctx context.Context, team string) error {
	members, err := q.Client.Members(ctx, team)
	if errors.Is(err, forge.ErrNoTeam) {
		q.facts.Notes = append(q.facts.Notes, "the forge has no team "+team+", so nobody can approve for it")
	} else if err != nil {
		return err
	}
	logins := []string{}
	for _, person := range q.people {
		if !slices.ContainsFunc(members, person.Is) {
			continue
		}
		own, err := q.Client.OwnAccounts(ctx)
		if err != nil {
			return err
		}
		if !slices.ContainsFunc(own, person.Is) {
			logins = append(logins, person.Login)
		}
	}
	// A withheld approver is listed so that a rule goes on to read the approvals, and finds them unknown.
	for _, person := range q.withheld {
		if slices.ContainsFunc(members, person.Is) {
			logins = append(logins, person.Login)
		}
	}
	q.facts.PR.Teams[team] = logins
	return nil
}

// resolveOwners tells people from top-level groups, which GitLab's CODEOWNERS
// writes alike as @name. A group becomes "/name", which rules read as a team.
func (q *inquiry) resolveOwners(ctx context.Context) error {
	if q.Client.Config().Kind != forge.GitLab {
		return nil
	}
	resolved := map[string]string{}
	resolve := func(owners []string) error {
		for i, owner := range owners {
			if _, err := q.Client.Config().TeamPath("/" + owner); err != nil || strings.Contains(owner, "/") {
				continue
			}
			if resolved[owner] == "" {
				// People and groups share one set of names, so a name that is no group's is left to a person.
				switch _, err := q.Client.Members(ctx, "/"+owner); {
				case err == nil:
					resolved[owner] = "/" + owner
				case forge.IsStatus(err, http.StatusNotFound, http.StatusForbidden):
					resolved[owner] = owner
				default:
					return err
				}
			}
			owners[i] = resolved[owner]
		}
		return nil
	}
	for _, change := range q.facts.Changes {
		err := resolve(change.Owners)
		for i := 0; err == nil && i < len(change.OwnerGroups); i++ {
			err = resolve(change.OwnerGroups[i].Owners)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
