package attribute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
)

// ruleTrail follows a violation that the server can reproduce.
type ruleTrail struct {
	*trail
	finding decide.Finding
}

func (t *trail) byRule(ctx context.Context) error {
	verdict := t.object.judge(ctx, t.policy.bundle, t.Cluster, t.FirstSeen)
	finding, ok := verdict.Reported(t.Violations[0])
	unchecked := slices.ContainsFunc(verdict.Unchecked, func(f decide.Finding) bool { return f.Rule == t.Violations[0].Rule })
	if !ok && unchecked && t.Kind != api.SightingApply {
		if err := t.place(ctx, t.Violations[0].Path); err != nil {
			return err
		}
		return t.suspect(ctx, "The rule reads a value that is not in git, such as a variable from a Secret, so the server cannot run it.")
	}
	if !ok {
		return t.passesInGit(ctx)
	}
	if finding.Field == t.Violations[0].Field {
		t.answer.Message, t.answer.Fix = finding.Message, finding.Fix
	}
	if err := t.place(ctx, finding.Path); err != nil {
		return err
	}
	r := ruleTrail{trail: t, finding: finding}
	if applied := t.applied(); applied >= 0 {
		return r.sinceApplied(ctx, applied)
	}
	return r.byTime(ctx)
}

func (t *trail) passesInGit(ctx context.Context) (err error) {
	if t.Kind == api.SightingApply {
		return t.byChanges(ctx, api.DeniedByRemit)
	}
	t.answer.Cause, t.answer.PassesInGit = api.CauseUnknown, true
	t.answer.Explanation = fmt.Sprintf("The object in git, at %s, passes the rule. The live one was changed in the cluster, or the rule depends on something that is only there.", t.short(0))
	if byHand(t.Sighting) {
		t.answer.bypass(t.Sighting, fmt.Sprintf("The object in git, at %s, passes the rule. It was changed straight in the cluster.", t.short(0)))
	}
	_, t.answer.Owners, err = t.locate(ctx, t.object, nil)
	return err
}

// in returns the same violation in another form of the object, under any release.
func (r ruleTrail) in(ctx context.Context, p *placed, bundle *bundles.Bundle) (decide.Finding, bool) {
	findings := p.judge(ctx, bundle, r.Cluster, r.FirstSeen).Findings
	i := slices.IndexFunc(findings, r.finding.SameField)
	if i < 0 {
		return decide.Finding{}, false
	}
	return findings[i], true
}

// objectAt finds the object at another commit. Under another name, it is known by having the violation.
func (r ruleTrail) objectAt(ctx context.Context, i int) (form, error) {
	return r.formAt(ctx, i, r.object, func(p *placed) bool { _, has := r.in(ctx, p, r.policy.bundle); return has })
}

// run counts the newest commits, of n, in which the object has the violation and also meets the test.
// Of those, the oldest blind could not be rendered.
func (r ruleTrail) run(ctx context.Context, n int, test func(*placed, decide.Finding) bool) (length, blind int, err error) {
	hidden := map[int]bool{}
	length, err = runLength(n, walkedCommits, func(i int) (bool, error) {
		then, err := r.objectAt(ctx, i)
		if hidden[i] = then.hidden; err != nil || then.placed == nil {
			return then.hidden, err
		}
		f, has := r.in(ctx, then.placed, r.policy.bundle)
		return has && (test == nil || test(then.placed, f)), ctx.Err()
	})
	for hidden[length-1-blind] {
		blind++
	}
	return length, blind, err
}

func (r ruleTrail) blameRun(ctx context.Context, length, blind int, explanation string) error {
	if length == 0 {
		return r.suspect(ctx, "The rule gave another answer when it was run again.")
	}
	return r.blameOldest(ctx, length, blind, explanation)
}

const introduced = "The violation is in this commit, and not in the one before it."

// sinceApplied looks among the commits that the cluster has not taken.
func (r ruleTrail) sinceApplied(ctx context.Context, applied int) error {
	length, blind, err := r.run(ctx, applied+1, nil)
	if err == nil && length > applied {
		if applied, err = r.reallyApplied(ctx, applied); err == nil {
			length, blind, err = r.run(ctx, applied+1, nil)
		}
	}
	if err != nil {
		return err
	}
	if length <= applied {
		return r.blameRun(ctx, length, blind, introduced)
	}
	if rule, ok := ruleIn(r.policy.bundle, r.finding.Rule); ok && rule.Admission.AllowExisting {
		// An old violation passes until a change makes it new. The first such change is the one that was refused.
		old, err := r.objectAt(ctx, applied)
		if err != nil {
			return err
		}
		if old.placed != nil {
			had, _ := r.in(ctx, old.placed, r.policy.bundle)
			length, blind, err = r.run(ctx, applied, func(p *placed, f decide.Finding) bool {
				return !p.preview(r.policy.bundle, r.Cluster, r.FirstSeen).Excuses(old.Value, had, p.Value, f)
			})
			if err != nil {
				return err
			}
			if length > 0 {
				return r.blameRun(ctx, length, blind, "The object broke the rule before, which is allowed while it stays as it is. This commit changed it.")
			}
		}
	}
	return r.byTime(ctx)
}

// reallyApplied steps back from the commit that a unit calls applied, over the changes to its settings that
// it may have recorded without having them: the one that its status shows, and those that the policy already refused.
func (r ruleTrail) reallyApplied(ctx context.Context, applied int) (int, error) {
	since, err := r.onset(ctx)
	if err != nil {
		return applied, err
	}
	for shown := r.ranAhead(); ; shown = false {
		change, err := r.lastSettingsChange(ctx, applied)
		if change < 0 || err != nil {
			return applied, err
		}
		l, err := r.landing(ctx, change)
		if err != nil || !shown && !l.time.After(since.time) {
			return applied, err
		}
		applied = change + 1
		if length, _, err := r.run(ctx, applied+1, nil); length <= applied || err != nil {
			return applied, err
		}
	}
}

// byTime decides between the commit and the release that made the violation: the later one is the cause.
func (r ruleTrail) byTime(ctx context.Context) error {
	since, err := r.onset(ctx)
	if err != nil {
		return err
	}
	// Forges count in whole seconds, so a tie goes against the policy.
	older := func(i int) (bool, error) {
		l, err := r.landing(ctx, i)
		return !l.time.After(since.time), err
	}
	if old, err := older(0); err != nil || old {
		return cmp.Or(err, r.blamePolicy(ctx, since))
	}
	length, blind, err := r.run(ctx, len(r.commits), nil)
	if err != nil {
		return err
	}
	old, err := older(max(length-1-blind, 0))
	switch {
	case err != nil:
		return err
	case old:
		return r.blamePolicy(ctx, since)
	case length == maxCommits:
		return r.suspect(ctx, fmt.Sprintf("The violation is older than the last %d commits.", maxCommits))
	}
	return r.blameRun(ctx, length, blind, introduced)
}

// onset is when the policy began to treat the object as it does now.
type onset struct {
	policy
	time time.Time
	// explanation says how that is known. It is empty if the search ran out of releases that it can open.
	explanation string
}

// onset runs earlier releases of the channel on the object, until one lets it pass.
func (r ruleTrail) onset(ctx context.Context) (onset, error) {
	releases, err := r.db.ReleasesUpTo(ctx, r.policy.release.ReleaseID, maxReleases)
	if err != nil {
		return onset{}, err
	}
	unopened := map[int]bool{}
	n, err := runLength(len(releases), walkedReleases, func(i int) (bool, error) {
		then, err := r.open(ctx, releases[i])
		if unopened[i] = then.bundle == nil; err != nil || unopened[i] {
			return false, err
		}
		f, has := r.in(ctx, r.object, then.bundle)
		flagged := r.Kind == api.SightingStored || f.Enforcement == r.finding.Enforcement && !excusesMore(then.bundle, r.policy.bundle, f.Rule)
		return has && flagged, ctx.Err()
	})
	if err != nil || n == 0 {
		return onset{policy: r.policy, time: r.policy.release.Time}, err
	}
	since := onset{policy: policy{release: releases[n-1]}, time: releases[n-1].Time}
	switch exemption := r.finding.Exemption; {
	case exemption != nil && exemption.Expires.After(since.time):
		since.time = exemption.Expires
		since.explanation = fmt.Sprintf("The object's exemption expired at %s, so no author is at fault.", exemption.Expires.UTC().Format(time.RFC3339))
	case n < len(releases) && !unopened[n]:
		since.explanation = "The object was like this before that release, and the release before it let the object pass, so no author is at fault."
	case n == len(releases) && n < maxReleases:
		since.explanation = "The object was like this before that release, which is the channel's first, so no author is at fault."
	}
	return since, nil
}

// excusesMore reports whether admission lets a rule's violation pass under one release in a case where it does not under another.
func excusesMore(lenient, strict *bundles.Bundle, id string) bool {
	a, _ := ruleIn(lenient, id)
	b, _ := ruleIn(strict, id)
	return a.Admission.AllowExisting && !b.Admission.AllowExisting || a.Admission.WarnInOlderNamespaces && !b.Admission.WarnInOlderNamespaces
}

func (r ruleTrail) blamePolicy(ctx context.Context, since onset) error {
	if since.explanation == "" {
		return r.suspect(ctx, "The object is older than the releases that the server can open, and each of those flags it. So neither a commit nor a release can be shown to be the cause.")
	}
	r.answer.Cause, r.answer.Release, r.answer.Explanation = api.CausePolicy, since.active(), since.explanation
	return nil
}

func ruleIn(bundle *bundles.Bundle, id string) (bundles.Rule, bool) {
	if bundle == nil {
		return bundles.Rule{}, false
	}
	for _, rule := range bundle.Rules() {
		if rule.ID == id {
			return rule, true
		}
	}
	return bundles.Rule{}, false
}
