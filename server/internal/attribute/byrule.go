package attribute

import (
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
	finding, ok := t.object.judge(ctx, t.policy.bundle, t.Cluster, t.FirstSeen).Reported(t.Violations[0])
	if !ok {
		return t.passesInGit(ctx)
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
	if blind == 0 {
		return r.blame(ctx, length-1, explanation)
	}
	places := make([]int, blind+1)
	for i := range places {
		places[i] = length - 1 - i
	}
	return r.suspect(ctx, "One of these commits brought the violation in. The repository does not build between them.", places...)
}

const introduced = "The violation is in this commit, and not in the one before it."

// sinceApplied looks among the commits that the cluster has not taken.
func (r ruleTrail) sinceApplied(ctx context.Context, applied int) error {
	length, blind, err := r.run(ctx, applied+1, nil)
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
	since, err := r.firstRelease(ctx)
	r.blamePolicy(since)
	return err
}

// byTime decides between the commit and the release that made the violation: the later one is the cause.
func (r ruleTrail) byTime(ctx context.Context) error {
	since, err := r.firstRelease(ctx)
	if err != nil {
		return err
	}
	began := since.release.Time
	if e := r.finding.Exemption; e != nil && e.Expires.After(began) {
		began = e.Expires
	}
	// Forges count in whole seconds, so a tie goes against the policy.
	older := func(i int) (bool, error) {
		l, err := r.landing(ctx, i)
		return !l.time.After(began), err
	}
	if old, err := older(0); err != nil || old {
		r.blamePolicy(since)
		return err
	}
	length, blind, err := r.run(ctx, len(r.commits), nil)
	if err != nil {
		return err
	}
	old, err := older(max(length-1-blind, 0))
	switch {
	case err != nil || old:
		r.blamePolicy(since)
		return err
	case length == maxCommits:
		return r.suspect(ctx, fmt.Sprintf("The violation is older than the last %d commits.", maxCommits))
	}
	return r.blameRun(ctx, length, blind, introduced)
}

// firstRelease returns the release from which the channel has treated the object as it does now.
func (r ruleTrail) firstRelease(ctx context.Context) (policy, error) {
	releases, err := r.db.ReleasesUpTo(ctx, r.policy.release.ReleaseID, maxReleases)
	if err != nil {
		return r.policy, err
	}
	now, _ := ruleIn(r.policy.bundle, r.finding.Rule)
	n, err := runLength(len(releases), walkedReleases, func(i int) (bool, error) {
		then, err := r.open(ctx, releases[i])
		if err != nil || then.bundle == nil {
			return false, err
		}
		f, has := r.in(ctx, r.object, then.bundle)
		rule, _ := ruleIn(then.bundle, r.finding.Rule)
		asStrict := f.Enforcement == r.finding.Enforcement && rule.Admission.AllowExisting == now.Admission.AllowExisting
		return has && (asStrict || r.Kind == api.SightingStored), ctx.Err()
	})
	if err != nil || n == 0 {
		return r.policy, err
	}
	return policy{release: releases[n-1]}, nil
}

func (r ruleTrail) blamePolicy(since policy) {
	r.answer.Cause, r.answer.Release = api.CausePolicy, since.active()
	r.answer.Explanation = "The object was like this before that release, so no author is at fault."
	if e := r.finding.Exemption; e != nil {
		r.answer.Explanation = fmt.Sprintf("The object's exemption expired at %s, so no author is at fault.", e.Expires.UTC().Format(time.RFC3339))
	}
}

func ruleIn(bundle *bundles.Bundle, id string) (bundles.Rule, bool) {
	for _, rule := range bundle.Rules() {
		if rule.ID == id {
			return rule, true
		}
	}
	return bundles.Rule{}, false
}
