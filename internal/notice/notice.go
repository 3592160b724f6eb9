// Package notice words a denial for the people who must act on it.
//
// One account of it, which opens with its [Lead], serves the terminal, a chat message, a pull
// request's comment and a web page. Its text comes from clusters and
// repositories, so each of those sets it where it cannot act as markup.
package notice

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

const (
	maxDetailBytes = 1000
	maxNamed       = 8
	maxViolations  = 10
)

// Site is the server's address in a browser. It is empty if that is not known.
type Site string

// Link gives a denial's page, or "".
func (s Site) Link(d api.Denial) string {
	if s == "" {
		return ""
	}
	return string(s) + "/denials/" + d.ID
}

// Section is a part of the account: a sentence, and the facts that go with it.
type Section struct {
	Headline string
	Details  []report.Detail
}

func section(headline string, pairs ...string) Section {
	s := Section{Headline: report.Clip(report.OneLine(headline), maxDetailBytes)}
	for pair := range slices.Chunk(pairs, 2) {
		if pair[1] != "" {
			s.Details = append(s.Details, report.Detail{Label: pair[0], Text: report.Clip(report.Clean(pair[1]), maxDetailBytes)})
		}
	}
	return s
}

// Lead is what a reader needs first: how a denial ended, or else the next step.
func Lead(d api.Denial) Section {
	switch news := newsOf(d); {
	case d.Resolution != nil:
		return Ending(*d.Resolution)
	case news == newsWaiting:
		return waitingStep(d)
	case news == newsTightened:
		return tightenedStep(d)
	}
	next := Next(d)
	if leadsWithProposal(d) && isWorseThanRefused(d) {
		// What has happened to the cluster stays first.
		next.Headline += " " + Proposal(*d.Proposal).Headline
	} else if leadsWithProposal(d) {
		next.Headline = Proposal(*d.Proposal).Headline + " Or do it yourself. " + next.Headline
	}
	return next
}

// account gives the facts that follow the [Lead]: what is broken, where, and why.
func account(d api.Denial) (all []Section) {
	if isPast(d) {
		all = append(all, section("This is how it stood before:"))
	}
	for _, v := range d.Violations[:min(len(d.Violations), maxViolations)] {
		all = append(all, Violation(d, v))
	}
	if more := len(d.Violations) - maxViolations; more > 0 {
		all = append(all, section(fmt.Sprintf("It has %s besides.", report.Count(more, "violation"))))
	}
	return append(append(all, Where(d), Why(d)), proposalSections(d)...)
}

// Text is the lead and the account in plain text.
func Text(d api.Denial) string { return blocks(Lead(d)) + "\n\n" + blocks(account(d)...) }

// Violation says what one rule found.
func Violation(d api.Denial, v api.LocatedViolation) Section {
	headline := report.Headline(report.Finding{Object: report.Object(d.Object), Rule: v.Rule, Failed: v.Failed})
	if d.DeniedBy != api.DeniedByRemit {
		headline += " of " + d.DeniedBy
	}
	return section(headline, "field", v.Field, "problem", v.Message, "fix", v.Fix, "file", place(v.Location))
}

func place(l *api.Location) string {
	switch {
	case l == nil:
		return ""
	case l.Line == 0:
		return l.File
	}
	return fmt.Sprintf("%s:%d", l.File, l.Line)
}

// Where says which clusters met it, and what became of the rest of the change.
func Where(d api.Denial) Section {
	var units, applied, held []string
	var effect string
	for _, s := range d.Sightings {
		if s.Unit != nil {
			units = append(units, strings.TrimSuffix(s.Unit.String()+" in "+s.Hub, " in "))
		}
		if s.Ended == nil {
			applied, held, effect = append(applied, names(s.Applied)...), append(held, names(s.HeldBack)...), cmp.Or(effect, s.Effect)
		}
	}
	headline := "The cluster accepted it, with a finding."
	switch {
	case slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool { return s.Kind == api.SightingApply && s.Deletion }):
		headline = "The cluster refused to let the reconciler delete it."
	case saw(d, api.SightingApply):
		headline = "The cluster refused the reconciler's write."
	case saw(d, api.SightingController):
		headline = "The cluster accepted the workload, and refuses the Pods or other objects that it makes."
	case saw(d, api.SightingDirect):
		headline = "The cluster refused a direct write."
	}
	clusters := cmp.Or(strings.Join(RulesByCluster(d), "\n"), Clusters(d))
	return section(headline, "cluster", clusters, "unit", list(units), "effect", effect, "applied", list(applied), "held back", list(held))
}

// Clusters names the first few clusters that reported a denial, and counts the rest.
func Clusters(d api.Denial) string {
	clusters := d.Clusters()
	if d.OtherClusters == 0 {
		return list(clusters)
	}
	named := clusters[:min(len(clusters), maxNamed)]
	return fmt.Sprintf("%s and %d more", strings.Join(named, ", "), len(clusters)-len(named)+d.OtherClusters)
}

// RulesByCluster says which cluster reported which rules, a line for each set of
// rules. It is empty if all clusters reported the same, or if some of their sightings are left out.
func RulesByCluster(d api.Denial) (lines []string) {
	if d.OtherClusters > 0 {
		return nil
	}
	rules, clusters := map[string][]string{}, map[string][]string{}
	for _, s := range d.Sightings {
		for _, v := range s.Violations {
			rules[s.Cluster] = append(rules[s.Cluster], v.Rule)
		}
	}
	for cluster, reported := range rules {
		clusters[list(reported)] = append(clusters[list(reported)], cluster)
	}
	if len(clusters) < 2 {
		return nil
	}
	for reported, names := range clusters {
		lines = append(lines, list(names)+": "+reported)
	}
	slices.Sort(lines)
	return lines
}

func saw(d api.Denial, kind api.SightingKind) bool {
	return slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool { return s.Kind == kind })
}

func names(refs []bundles.ObjectRef) []string {
	all := make([]string, len(refs))
	for i, ref := range refs {
		all[i] = ref.String()
	}
	return all
}

func list(items []string) string {
	items = slices.Compact(slices.Sorted(slices.Values(items)))
	if len(items) > maxNamed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxNamed], ", "), len(items)-maxNamed)
	}
	return strings.Join(items, ", ")
}

// Cause names the cause in a sentence.
func Cause(a api.Attribution) string {
	switch a.Cause {
	case api.CausePullRequest:
		return fmt.Sprintf("The cause is pull request #%d.", a.Commit.Pull.Number)
	case api.CauseDirectPush:
		return fmt.Sprintf("The cause is commit %s, a direct push.", forge.Short(a.Commit.ID))
	case api.CausePolicy:
		return "The cause is a change of policy."
	case api.CauseBypass:
		return "The cause is a write that bypassed git."
	case api.CausePending:
		return "The cause has not been found yet."
	case api.CauseUnknown:
	}
	return "The cause is unknown."
}

// Why gives the cause and who is concerned.
func Why(d api.Denial) Section {
	a := d.Attribution
	pairs := slices.Concat([]string{"because", a.Explanation, "release", release(a.Release), "writer", a.Writer}, commit(a.Commit))
	for _, suspect := range a.Suspects {
		text := forge.Short(suspect.ID) + " " + suspect.Subject
		if suspect.Pull != nil {
			text = fmt.Sprintf("%s, in #%d %s", forge.Short(suspect.ID), suspect.Pull.Number, suspect.Pull.Title)
		}
		pairs = append(pairs, "may be", text)
	}
	return section(Cause(a), append(pairs, "owners", list(a.Owners), "team", list(d.Teams))...)
}

func commit(c *api.Commit) []string {
	if c == nil {
		return nil
	}
	pairs := []string{"commit", forge.Short(c.ID) + " " + c.Subject}
	if pull := c.Pull; pull != nil {
		return append(pairs, "PR", fmt.Sprintf("#%d %s", pull.Number, pull.Title), "author", cmp.Or(pull.Author, "a deleted account"),
			"approved by", cmp.Or(list(pull.Approvers), "nobody"))
	}
	return append(pairs, "pushed by", cmp.Or(c.Pusher, "the forge does not say"), "claims", "to be by "+c.ClaimedAuthor+", which nothing verifies")
}

func release(p *api.ActivePolicy) string {
	if p == nil {
		return ""
	}
	text := fmt.Sprintf("revision %.12s", p.Revision)
	if p.Sequence != 0 {
		text = api.ReleaseID{Channel: p.Channel, Sequence: p.Sequence}.String()
	}
	if p.Commit != "" {
		text += ", from policy commit " + forge.Short(p.Commit)
	}
	return text
}

// Next gives the way out.
func Next(d api.Denial) Section {
	a := d.Attribution
	branch := followed(a)
	switch {
	case d.Standing() == api.StandingGone:
		return goneStep(d)
	case d.Standing() == api.StandingUnenforced:
		return unenforcedStep(d)
	case pruning(d):
		return deletionStep(d)
	case a.Rewritten:
		return section(fmt.Sprintf("The cluster tried a commit that %s no longer has. Check that the rewritten branch is free of the violation, and that the cluster has fetched it.", branch))
	case a.Cause == api.CauseBypass:
		return section("Correct the object, and make the change through git.")
	case d.Severity == api.SeverityWarning:
		return section("Nothing is blocked yet. Correct the object in git before its next change.", "then", afterCommit(a))
	case a.Commit == nil:
		return step(d, fmt.Sprintf("Correct the object in git or, if it must stay as it is, ask the policy's owners for an exemption. Until then, %s describes a state that the cluster refuses.", branch))
	}
	stands := "The push stands"
	if a.Commit.Pull != nil {
		stands = "The merge stands"
	}
	return step(d, fmt.Sprintf("Apply the fix in a new commit, or undo the change. %s, and %s still describes the refused state.", stands, branch))
}

// Outcome names the end of a denial in a sentence.
func Outcome(r api.Resolution) string {
	if r.Commit != nil {
		return fmt.Sprintf("Resolved: fixed by commit %s.", forge.Short(r.Commit.ID))
	}
	return fmt.Sprintf("Resolved: %s.", strings.ReplaceAll(string(r.Outcome), "-", " "))
}

// Ending says how a denial ended.
func Ending(r api.Resolution) Section {
	return section(Outcome(r), append([]string{"because", r.Explanation, "release", release(r.Release)}, commit(r.Commit)...)...)
}
