package attribute

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
)

var explanations = map[api.Outcome]string{
	api.OutcomeFixed:       "A commit corrected the object or removed it.",
	api.OutcomeExempted:    "The object still breaks the rule, under an exemption.",
	api.OutcomeRelaxed:     "The object is as it was, and the policy now lets it pass.",
	api.OutcomeUnitDeleted: "The unit was deleted. Git may still describe the refused state.",
	api.OutcomeCleared:     "The cluster no longer has the violation. No commit or release is known to have ended it.",
}

// Outcome says what ended a denial, all of whose sightings have ended. After an
// error it gives as much as the cluster's report shows, and trying again may help.
func (q *Inquiry) Outcome(ctx context.Context, d api.Denial) (api.Resolution, error) {
	last := slices.MaxFunc(d.Sightings, func(a, b api.Sighting) int { return a.Ended.Time.Compare(b.Ended.Time) })
	resolution := api.Resolution{Outcome: last.Ended.Outcome, Time: last.Ended.Time}
	var err error
	if resolution.Outcome == api.OutcomeCleared && last.Kind != api.SightingDirect && d.Attribution.Cause != api.CauseBypass {
		if err = q.outcome(ctx, d, last, &resolution); errors.Is(err, errStray) {
			err = nil
		}
	}
	if resolution.Outcome == api.OutcomeExempted || resolution.Outcome == api.OutcomeRelaxed {
		if active := last.Ended.Policy; active.Revision != "" && d.DeniedBy == api.DeniedByRemit {
			resolution.Release = &active
		}
	}
	resolution.Explanation = explanations[resolution.Outcome]
	return resolution, err
}

func (q *Inquiry) outcome(ctx context.Context, d api.Denial, s api.Sighting, resolution *api.Resolution) error {
	refusing, err := q.policy(ctx, s.Policy)
	if err != nil {
		return err
	}
	then, err := q.pickUp(ctx, d.Object, s, refusing, &Answer{})
	if then == nil {
		return err
	}
	later := q.sources(s.Ended.Unit)
	i := slices.IndexFunc(later, func(from source) bool { return from.repository == then.repository })
	if i < 0 {
		return nil
	}
	h, err := q.history(ctx, later[i], refusing)
	if err != nil {
		return err
	}
	// Broken gives the rules of the denial that a form of the object breaks, or is exempted from.
	broken := func(findings []decide.Finding) bool {
		return slices.ContainsFunc(findings, func(f decide.Finding) bool { return slices.Contains(d.Rules(), f.Rule) })
	}
	faulty := func(p *placed) bool { return same(p, then.object, nil) }
	if d.DeniedBy == api.DeniedByRemit && refusing.bundle != nil && broken(then.object.judge(ctx, refusing.bundle, s.Cluster, s.FirstSeen).Findings) {
		faulty = func(p *placed) bool { return broken(p.judge(ctx, refusing.bundle, s.Cluster, s.FirstSeen).Findings) }
	}
	var present *placed
	since := h.index(then.commits[0])
	clean, err := runLength(max(since+1, 1), walkedCommits, func(i int) (bool, error) {
		now, err := h.formAt(ctx, i, then.object, faulty)
		if i == 0 {
			present = now.placed
		}
		return !now.hidden && (now.placed == nil || !faulty(now.placed)), err
	})
	switch {
	case err != nil:
		return err
	case clean > 0:
		if resolution.Outcome = api.OutcomeFixed; since < 0 { // The branch was rewritten.
			return nil
		}
		l, err := h.landing(ctx, clean-1)
		if err == nil {
			resolution.Commit = &l.Commit
		}
		return err
	case present == nil:
		return nil
	}
	if d.DeniedBy != api.DeniedByRemit || s.Ended.Policy.Revision != s.Policy.Revision {
		resolution.Outcome = api.OutcomeRelaxed
	}
	accepting, err := q.policy(ctx, s.Ended.Policy)
	if accepting.bundle != nil && broken(present.judge(ctx, accepting.bundle, s.Cluster, s.Ended.Time).Exempted) {
		resolution.Outcome = api.OutcomeExempted
	}
	return err
}
