package bundles

import (
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/spec"
)

// UnknownChange is the Rule of a finding that demands an approval for an entry of [ForgeInput.UnknownSources].
const UnknownChange = spec.UnknownChange

// vouch demands an approval for each change to an unknown source. It is built in, and not
// a rule, so that it also holds for the bundles that were signed before it existed.
func (d *decision) vouch(verdict *Verdict) {
	teams := d.vouchingTeams()
	approvers := d.in.PR.approvers(teams)
	needs := slices.DeleteFunc(approvalFacts(teams), func(fact Fact) bool { return !d.in.lacks(fact) })
	for _, u := range d.in.UnknownSources {
		f := Finding{Rule: UnknownChange, Enforcement: Deny, Message: u.describe(), Object: u.Object, Cluster: u.Cluster, File: u.File, Line: u.Line, Source: u.Source}
		// To accept a source is not to accept that it replaces objects which were judged.
		reason, accepted := d.settings.Unknown.Accepts(u.Source)
		switch {
		case accepted && len(u.Hides) == 0:
			f.Exemption = &Exemption{Rule: f.Rule, Reason: reason}
			verdict.Trusted = append(verdict.Trusted, f)
		case len(approvers) > 0:
			f.Approvers = approvers
			verdict.Trusted = append(verdict.Trusted, f)
		case len(needs) > 0:
			f.Needs = needs
			verdict.Unchecked = append(verdict.Unchecked, f)
		default:
			f.Approvers, f.Fix = teams, u.fix(teams)
			verdict.Findings = append(verdict.Findings, f)
		}
	}
}

// vouchingTeams gives the teams that may approve a change to an unknown source. Unless remit.yaml
// names one, that is the team that guards the policy itself, or else any team that a rule names.
func (b *Bundle) vouchingTeams() (teams []string) {
	if team := b.settings.Unknown.Team; team != "" {
		return []string{team}
	}
	for _, r := range b.rules {
		named := approversOf(r, share{setting: setting{parameters: r.parameters}})
		switch {
		case Enforcement(r.Enforcement) == Off:
		case r.ID == "protected-paths" && len(named) > 0:
			return named
		default:
			teams = append(teams, named...)
		}
	}
	slices.Sort(teams)
	return slices.Compact(teams)
}

func (u UnknownSource) describe() string {
	const most = 5
	if len(u.Hides) == 0 {
		return u.What
	}
	var names []string
	for _, ref := range u.Hides[:min(most, len(u.Hides))] {
		names = append(names, ref.String())
	}
	if len(u.Hides) > most {
		names = append(names, fmt.Sprint(len(u.Hides)-most, " more"))
	}
	return u.What + "\nno longer in sight: " + strings.Join(names, ", ")
}

func (u UnknownSource) fix(teams []string) string {
	fix := "Ask somebody who can see what this does to approve this pull request."
	if len(teams) > 0 {
		fix = "Ask a member of " + strings.Join(teams, " or ") + " to approve this pull request."
	}
	if u.Hint != "" {
		fix += "\nTo have it checked instead: " + u.Hint + "."
	}
	return fix
}
