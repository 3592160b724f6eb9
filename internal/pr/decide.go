package pr

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diff"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/report"
)

// Policy is the two bundles of one release.
type Policy struct{ Cluster, Forge *bundles.Bundle }

// Outcome is the verdict on a change, and the people behind it.
type Outcome struct {
	report.Result
	Subject Subject             `json:"subject"`
	People  bundles.PullRequest `json:"pr"`
	Reviews []forge.Approval    `json:"reviews"`
	// Sequence is 0 for a policy that is not signed.
	Sequence uint64 `json:"sequence"`
	Files    int    `json:"changedFiles"`
	Objects  int    `json:"changedObjects"`
	// FileCoverage lists the changed files that are "judged", "unused" and "unknown".
	FileCoverage map[string][]string `json:"files"`
	Diff         *diff.Diff          `json:"diff"`
	// Existing counts the findings that were there before, and do not block the change.
	Existing int `json:"existing"`
}

// Decide judges facts. Now counts only if they have no time of their own. The only error is that of ctx.
func Decide(ctx context.Context, policy Policy, f *Facts, now time.Time) (*Outcome, error) {
	if !f.At.IsZero() {
		now = f.At
	}
	o := &Outcome{
		Result:  report.Result{Checked: f.Unsaved, Revision: policy.Forge.Info().Revision, Faults: f.Faults, Notes: f.Notes, Coverage: f.Coverage},
		Subject: f.Subject, People: f.PR, Reviews: append([]forge.Approval{}, f.Reviews...),
		Sequence: policy.Forge.Info().Sequence, Files: len(f.Changes), Objects: len(f.Objects), FileCoverage: map[string][]string{},
	}
	for _, change := range f.Changes {
		if change.Coverage != "" {
			o.FileCoverage[change.Coverage] = append(o.FileCoverage[change.Coverage], change.Path)
		}
	}
	verdict := policy.Forge.Decide(ctx, f.ForgeInput, now)
	o.Findings, o.Exempted, o.Unchecked = f.located(verdict.Findings), f.located(verdict.Exempted), f.unchecked(verdict.Unchecked)
	o.Trusted = f.located(verdict.Trusted)
	byForgeRules := len(o.Findings)
	var err error
	if o.Existing, err = f.judgeClusters(ctx, policy.Cluster, now, &o.Result); err != nil {
		return nil, err
	}
	o.Diff = f.diff(o.Findings[byForgeRules:])
	o.Findings = append(o.Findings, f.Shared...)
	o.Unchecked = slices.DeleteFunc(o.Unchecked, f.vouchesFor)
	o.Unchecked = append(o.Unchecked, f.Gaps...)
	return o, ctx.Err()
}

func (f *Facts) located(findings []bundles.Finding) (located []report.Finding) {
	entries := map[*bundles.ObjectChange]*Entry{}
	for i := range f.Objects {
		entries[&f.Objects[i]] = f.Entries[i]
	}
	for _, finding := range findings {
		found := report.From(finding)
		// A rule may name a place of its own.
		if change := finding.Change; change != nil && finding.File == change.File && finding.Line == change.Line {
			found.Position = entries[change].locate(finding.Path)
		}
		located = append(located, found)
	}
	return located
}

// unchecked says, for each rule that looked at an unknown fact, why the forge did not give it.
func (f *Facts) unchecked(findings []bundles.Finding) (unchecked []report.Finding) {
	for i, found := range f.located(findings) {
		for _, fact := range findings[i].Needs {
			refusal := f.Refusals[fact]
			found.Message = "it needs " + describe(fact) + ": " + cmp.Or(refusal.Message, "the saved facts do not hold that")
			found.Fix, found.Approvers = cmp.Or(refusal.Hint, "run the check again"), nil
			if !slices.ContainsFunc(unchecked, func(other report.Finding) bool {
				return other.Rule == found.Rule && other.Message == found.Message && other.Level == found.Level
			}) {
				unchecked = append(unchecked, found)
			}
		}
	}
	return unchecked
}

func describe(fact bundles.Fact) string {
	if team, ok := fact.Team(); ok {
		return "the members of the team " + team
	}
	if fact == bundles.FactTarget {
		return "the target branch"
	}
	return "the " + string(fact)
}
