package bundles

import (
	"context"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/readset"
)

// Fact names a part of [PullRequest] that a forge may not give.
type Fact string

// FactTeams is which teams there are. FactOtherTeams is who is in any team that [PullRequest.Teams] does not list.
const (
	FactAuthor     Fact = "author"
	FactPushers    Fact = "pushers"
	FactApprovals  Fact = "approvals"
	FactTeams      Fact = "teams"
	FactOtherTeams Fact = "teams/*"
	// FactTarget is unknown if [PullRequest.Target] is empty, and FactTime if the time given to [Bundle.Decide] is zero.
	FactTarget Fact = "target"
	FactTime   Fact = "time"
)

// TeamFact is who is in one team.
func TeamFact(team string) Fact { return FactTeams + "/" + Fact(team) }

// Team returns the team of a [TeamFact].
func (f Fact) Team() (team string, ok bool) {
	return strings.CutPrefix(string(f), string(TeamFact("")))
}

func (in *ForgeInput) lacks(fact Fact) bool {
	if team, ok := fact.Team(); ok {
		_, listed := in.PR.Teams[team]
		return !listed && slices.Contains(in.Unknown, FactOtherTeams)
	}
	return slices.Contains(in.Unknown, fact) || fact == FactTarget && in.PR.Target == ""
}

// factsAt lists the facts that lie at or beneath a path below input.pr, as far as the rule can read them.
func factsAt(path []string, pr *readset.Tree) (facts []Fact) {
	for _, fact := range []Fact{FactAuthor, FactPushers, FactApprovals} {
		if (len(path) == 0 || path[0] == string(fact)) && pr.Child(string(fact)) != nil {
			facts = append(facts, fact)
		}
	}
	// A rule that takes all of input.pr may be older than this fact, and is not held up by it.
	if (len(path) == 0 || path[0] == string(FactTarget)) && namesTarget(pr) {
		facts = append(facts, FactTarget)
	}
	teams := pr.Child("teams")
	switch {
	case teams == nil || len(path) > 0 && path[0] != "teams":
		return facts
	case len(path) > 1:
		return append(facts, TeamFact(path[1]))
	case teams.Whole || teams.Any != nil:
		facts = append(facts, FactTeams)
	}
	for _, team := range slices.Sorted(maps.Keys(teams.Keys)) {
		facts = append(facts, TeamFact(team))
	}
	return facts
}

func namesTarget(pr *readset.Tree) bool { return pr != nil && pr.Keys[string(FactTarget)] != nil }

// unresolvedValue is a value that a change set, that is not in the repository, and that a rule can read.
type unresolvedValue struct {
	object int // Its position in the rule's input.objects.
	path   []string
	// text stands in for the value. It is empty if nothing does.
	text string
}

// unresolvedFor is empty for a rule that reads the field unresolved, and so sees to them itself.
func (d *decision) unresolvedFor(r *rule, s share) (values []unresolvedValue) {
	for i, index := range s.indexes {
		change, reads := &d.in.Objects[index], r.query.Input.Child("objects").Child(strconv.Itoa(i))
		if reads == nil || reads.Keys["unresolved"] != nil {
			continue
		}
		for _, path := range change.Unresolved {
			if reads.Child("after").Reads(path...) {
				values = append(values, unresolvedValue{i, path, change.After.Text(path...)})
			}
		}
	}
	return values
}

// approversOf returns the teams that a rule names, in its parameter team or in its Rego.
func approversOf(r *rule, s share) (teams []string) {
	if named := r.query.Input.Child("pr").Child("teams"); named != nil {
		teams = slices.Sorted(maps.Keys(named.Keys))
	}
	if team := s.parameters.Text("team"); team != "" && !slices.Contains(teams, team) {
		teams = append(teams, team)
	}
	return teams
}

// approvers returns those who approved and are in one of the teams or, with no teams, all who approved.
func (pr *PullRequest) approvers(teams []string) []string {
	return slices.DeleteFunc(slices.Clone(pr.Approvals), func(login string) bool {
		return len(teams) > 0 && !slices.ContainsFunc(teams, func(team string) bool { return slices.Contains(pr.Teams[team], login) })
	})
}

// approvalFacts lists what must be known to tell whether one of the teams approved.
func approvalFacts(teams []string) []Fact {
	facts := []Fact{FactApprovals}
	for _, team := range teams {
		facts = append(facts, TeamFact(team))
	}
	return facts
}

// evaluation is what one run of a rule found, and the unknown facts that it looked at.
type evaluation struct {
	violations []engine.Violation
	err        error
	needs      []Fact
}

// evaluate runs a rule. What it says of a placeholder is worthless, so each
// one that it read becomes a violation, which an approval lifts.
func (d *decision) evaluate(ctx context.Context, r *rule, s share, call engine.Call) (e evaluation) {
	values, pr := d.unresolvedFor(r, s), r.query.Input.Child("pr")
	if d.now.IsZero() && r.query.Input != nil && r.query.Input.Keys["now"] != nil {
		return evaluation{needs: []Fact{FactTime}}
	}
	mayLackFacts := pr != nil && len(d.in.Unknown) > 0 || namesTarget(pr) && d.in.lacks(FactTarget)
	if len(values) == 0 && !mayLackFacts {
		e.violations, e.err = d.engine.Eval(ctx, call)
		return e
	}
	var texts []string
	for _, value := range values {
		texts = append(texts, value.text)
	}
	watch := engine.NewWatch("pr", texts)
	call.Tracer = watch
	e.violations, e.err = d.engine.Eval(ctx, call)
	for _, path := range watch.Paths() {
		e.needs = append(e.needs, factsAt(path, pr)...)
	}
	values = slices.DeleteFunc(values, func(v unresolvedValue) bool { return v.text != "" && !watch.Met(v.text) })
	if len(values) > 0 {
		d.demandApproval(&e, values, approversOf(r, s))
	}
	e.needs = slices.DeleteFunc(e.needs, func(fact Fact) bool { return !d.in.lacks(fact) })
	slices.Sort(e.needs)
	e.needs = slices.Compact(e.needs)
	return e
}

func (d *decision) demandApproval(e *evaluation, values []unresolvedValue, teams []string) {
	e.needs = append(e.needs, approvalFacts(teams)...)
	if len(d.in.PR.approvers(teams)) > 0 {
		return
	}
	for _, value := range values {
		e.violations = append(e.violations, engine.Violation{
			Message: "the rule reads a value that this change sets and that cannot be resolved, so the change needs an approval",
			Fix:     "Write the value out, or ask for an approval of this pull request.",
			Object:  value.object, Path: value.path, Approvers: teams,
		})
	}
}
