package attribute

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render"
)

// ending is the search for what ended one sighting of a denial.
type ending struct {
	*Inquiry
	api.Sighting
	denial api.Denial
	result api.Resolution
	// refusing is the release under which the sighting began, and accepting the one under which it ended.
	refusing, accepting policy
}

// Outcome says what ended a denial, all of whose sightings have ended. After an
// error it gives as much as the cluster's report shows, and trying again may help.
func (q *Inquiry) Outcome(ctx context.Context, d api.Denial) (api.Resolution, error) {
	return q.OutcomeOf(ctx, d, slices.MaxFunc(d.Sightings, func(a, b api.Sighting) int { return a.Ended.Time.Compare(b.Ended.Time) }))
}

// OutcomeOf is [Inquiry.Outcome] for one of the sightings. [api.OutcomeUnenforced] says that it is not over after all.
func (q *Inquiry) OutcomeOf(ctx context.Context, d api.Denial, s api.Sighting) (api.Resolution, error) {
	e := &ending{Inquiry: q, Sighting: s, denial: d}
	e.fromEvidence()
	gitMayExplain := s.Ended.Outcome == api.OutcomeCleared || s.Ended.Outcome == api.OutcomeRelaxed
	if !gitMayExplain || s.Kind == api.SightingDirect || d.Attribution.Cause == api.CauseBypass {
		return e.result, nil
	}
	err := e.fromGit(ctx)
	if errors.Is(err, errStray) {
		err = nil
	}
	return e.result, err
}

func (e *ending) conclude(outcome api.Outcome, explanation string) {
	e.result = api.Resolution{Outcome: outcome, Time: e.Ended.Time, Explanation: explanation}
	byPolicy := outcome == api.OutcomeExempted || outcome == api.OutcomeRelaxed
	if byPolicy && e.Ended.Policy.Revision != "" && e.denial.DeniedBy == api.DeniedByRemit {
		e.result.Release = new(e.Ended.Policy)
	}
}

const (
	exempted    = "The object still breaks the rule, under an exemption."
	unexplained = " No commit or release is known to have ended it."
)

// fromEvidence says what the cluster's report shows by itself.
func (e *ending) fromEvidence() {
	switch outcome := e.Ended.Outcome; {
	case outcome == api.OutcomeExempted:
		e.conclude(outcome, exempted)
	case outcome == api.OutcomeRelaxed:
		e.conclude(outcome, "The policy no longer enforces the rule.")
	case outcome == api.OutcomeUnitDeleted:
		e.conclude(outcome, "The unit was deleted. Git may still describe the refused state.")
	case e.Deletion && e.Kind == api.SightingApply && e.Ended.GateOff:
		e.conclude(outcome, "The deletion went through while the gate was off.")
	case e.unverified():
		e.conclude(api.OutcomeUnenforced, "It was applied while the gate was off, and nothing shows that it has been corrected.")
	case e.Kind == api.SightingApply && !e.Ended.Audited:
		e.conclude(outcome, "The reconciler has applied everything, and nothing refused it."+unexplained)
	default:
		e.conclude(outcome, "A complete audit no longer finds it."+unexplained)
	}
}

// byUnit reports whether all that ended a refusal of Remit's is that the unit has applied the object.
func (e *ending) byUnit() bool {
	return e.Kind == api.SightingApply && !e.Deletion && !e.Ended.Audited && e.denial.DeniedBy == api.DeniedByRemit
}

// unverified reports whether that shows nothing, because the gate was off or now excuses what it holds.
func (e *ending) unverified() bool {
	return e.byUnit() && (e.Ended.GateOff || e.Unenforced != nil && e.Unenforced.GateOff)
}

func (e *ending) fromGit(ctx context.Context) (err error) {
	if e.refusing, err = e.policy(ctx, e.Policy); err != nil {
		return err
	}
	if e.accepting, err = e.policy(ctx, e.Ended.Policy); err != nil {
		return err
	}
	if e.Deletion {
		removed, err := e.findRemoval(ctx, e.denial.Object, e.Sighting, e.refusing)
		if err != nil {
			return err
		}
		if removed != nil {
			return e.afterRemoval(ctx, removed)
		}
	}
	then, err := e.refusedForm(ctx)
	if then == nil {
		return err
	}
	later, err := e.laterHistory(ctx, then.history)
	if later == nil {
		return err
	}
	return e.compare(ctx, then, later)
}

// refusedForm finds the object as it was refused. That is at the unit's last attempt, unless the unit
// tried a commit that corrects its settings before its parent had handed them on.
func (e *ending) refusedForm(ctx context.Context) (*trail, error) {
	t, err := e.pickUp(ctx, e.denial.Object, e.Sighting, e.refusing, &Answer{})
	at := e.denial.Violations[0].Location
	if t == nil || at == nil || e.reproduces(ctx, t.object) {
		return t, err
	}
	first := t.index(at.Commit)
	if first <= 0 {
		return t, nil
	}
	earlier, err := t.formAt(ctx, first, t.object, t.sameSpec)
	if earlier.placed != nil && (e.reproduces(ctx, earlier.placed) || !sameSettings(earlier.placed, t.object)) {
		t.object = earlier.placed
	}
	return t, err
}

// laterHistory is the same repository as the unit had it at the end. It is nil if the unit no longer uses it.
func (e *ending) laterHistory(ctx context.Context, before *history) (*history, error) {
	for _, from := range e.sources(e.Ended.Unit) {
		if from.repository == before.repository {
			return e.history(ctx, from, e.refusing)
		}
	}
	return nil, nil
}

// ofDenial returns the first finding of one of the denial's rules.
func (e *ending) ofDenial(findings []decide.Finding) (decide.Finding, bool) {
	i := slices.IndexFunc(findings, func(f decide.Finding) bool { return slices.Contains(e.denial.Rules(), f.Rule) })
	if i < 0 {
		return decide.Finding{}, false
	}
	return findings[i], true
}

// finding gives what the refusing release finds in a form of the object, if the server can run it.
func (e *ending) finding(ctx context.Context, p *placed) (decide.Finding, bool) {
	if p == nil || e.denial.DeniedBy != api.DeniedByRemit || e.refusing.bundle == nil {
		return decide.Finding{}, false
	}
	verdict := p.judge(ctx, e.refusing.bundle, e.Cluster, e.FirstSeen)
	return e.ofDenial(verdict.Findings)
}

func (e *ending) reproduces(ctx context.Context, p *placed) bool {
	_, found := e.finding(ctx, p)
	return found
}

// faultTest returns a test for whether a form of the object still has the fault, and the words for a commit that ends it.
func (e *ending) faultTest(ctx context.Context, then *trail) (faulty func(*placed) bool, explanation string, err error) {
	if !e.reproduces(ctx, then.object) {
		// With the gate off, a change shows nothing. Only the object's removal does.
		return func(p *placed) bool { return e.unverified() || same(p, then.object, nil) }, "A commit changed the object or removed it, and the refusal has ended.", nil
	}
	var stored form
	if applied := then.applied(); applied >= 0 && len(e.Gone) == 0 {
		stored, err = then.formAt(ctx, applied, then.object, then.sameSpec)
	}
	had, hadIt := e.finding(ctx, stored.placed)
	refused := func(p *placed) bool {
		f, has := e.finding(ctx, p)
		return has && (!hadIt || !p.preview(e.refusing.bundle, e.Cluster, e.FirstSeen).Excuses(stored.Value, had, p.Value, f))
	}
	if hadIt && refused(then.object) {
		return refused, "A commit corrected the object, removed it, or put it back as it was when it was allowed.", err
	}
	return func(p *placed) bool {
		verdict := p.judge(ctx, e.refusing.bundle, e.Cluster, e.FirstSeen)
		_, has := e.ofDenial(verdict.Findings)
		_, unchecked := e.ofDenial(verdict.Unchecked)
		return has || unchecked && e.unverified()
	}, "A commit corrected the object or removed it.", err
}

// compare looks for the commit that ended the fault, and failing that, at the policy.
func (e *ending) compare(ctx context.Context, then *trail, later *history) error {
	faulty, explanation, err := e.faultTest(ctx, then)
	if err != nil {
		return err
	}
	var present *placed
	since := later.index(then.object.in.commit)
	clean, err := runLength(max(since+1, 1), walkedCommits, func(i int) (bool, error) {
		now, err := later.formAt(ctx, i, then.object, func(p *placed) bool { return e.reproduces(ctx, p) || same(p, then.object, nil) })
		if i == 0 {
			present = now.placed
		}
		return !now.hidden && (now.placed == nil || !faulty(now.placed)), err
	})
	switch {
	case err != nil:
		return err
	case clean > 0:
		return e.fixedBy(ctx, later, since, clean, explanation)
	case e.reproduces(ctx, present) && e.accepting.bundle != nil:
		e.underNewPolicy(present.judge(ctx, e.accepting.bundle, e.Cluster, e.Ended.Time))
	}
	return ctx.Err()
}

// fixedBy names the oldest of the newest clean commits. Since is the place of the refused commit, or -1 if the history has lost it.
func (e *ending) fixedBy(ctx context.Context, later *history, since, clean int, explanation string) error {
	if since < 0 {
		e.conclude(api.OutcomeFixed, "The cluster now follows a history without the refused commit, as after a force push or a move to another tag.")
		return nil
	}
	e.conclude(api.OutcomeFixed, explanation)
	l, err := later.landing(ctx, clean-1)
	if err == nil {
		e.result.Commit = &l.Commit
	}
	return err
}

// underNewPolicy concludes from the accepting release's verdict on an object that the refusing one still finds fault with.
func (e *ending) underNewPolicy(verdict decide.Verdict) {
	_, isExempted := e.ofDenial(verdict.Exempted)
	_, unchecked := e.ofDenial(verdict.Unchecked)
	_, flagged := e.ofDenial(slices.DeleteFunc(verdict.Findings, func(f decide.Finding) bool {
		excused := f.Enforcement != bundles.Deny || excusesMore(e.accepting.bundle, e.refusing.bundle, f.Rule)
		return excused && e.Kind != api.SightingStored
	}))
	switch {
	case flagged && e.unverified():
		e.conclude(api.OutcomeUnenforced, "It was applied while the gate was off. What git describes still breaks the rule.")
	case flagged && e.byUnit():
		e.conclude(api.OutcomeUnenforced, "It was applied, though the policy in force still refuses what git describes. The gate may have been off, or failing open.")
	case flagged || unchecked:
	case isExempted:
		e.conclude(api.OutcomeExempted, exempted)
	default:
		e.conclude(api.OutcomeRelaxed, "The earlier release still finds fault with the object, and the policy now lets it pass.")
	}
}

// afterRemoval says what ended a refused prune.
func (e *ending) afterRemoval(ctx context.Context, removed *removal) error {
	later, err := e.laterHistory(ctx, removed.history)
	if later == nil {
		return err
	}
	since := later.index(removed.commits[removed.absent-1])
	back, err := runLength(max(since+1, 1), walkedCommits, func(i int) (bool, error) {
		now, err := later.at(ctx, i)
		return err == nil && now.find(e.denial.Object, e.Cluster, e.Unit, removed.source) != nil, err
	})
	if err != nil {
		return err
	}
	if back > 0 {
		return e.fixedBy(ctx, later, since, back, "A commit put the object back, so the reconciler no longer tries to delete it.")
	}
	deletion := *removed.last
	deletion.Object = &render.Object{Request: &manifests.Request{Operation: "DELETE", OldObject: removed.last.Value}}
	if e.reproduces(ctx, &deletion) && e.accepting.bundle != nil {
		e.underNewPolicy(deletion.judge(ctx, e.accepting.bundle, e.Cluster, e.Ended.Time))
	}
	return ctx.Err()
}
