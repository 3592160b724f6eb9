package denials

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/store"
)

// searchOutcome finds what ended a record. A unit that has applied everything proves nothing
// if the gate was off, so each cluster's apply is looked into, and not only the last to end.
func (s *Service) searchOutcome(ctx context.Context, inquiry *attribute.Inquiry, found *result) (err error) {
	d := found.record.Denial
	d.Sightings = slices.Clone(d.Sightings)
	for i := range d.Sightings {
		if err := s.catchUp(ctx, &d.Sightings[i]); err != nil {
			return err
		}
	}
	if found.resolution, err = inquiry.Outcome(ctx, d); err != nil && found.resolution.Outcome != api.OutcomeUnenforced {
		return err
	}
	found.unenforced = map[int]api.Resolution{}
	for i, seen := range d.Sightings {
		if seen.Kind != api.SightingApply {
			continue
		}
		// Without git, the agent's word that the gate was off is enough to keep it open.
		if outcome, _ := inquiry.OutcomeOf(ctx, d, seen); outcome.Outcome == api.OutcomeUnenforced {
			found.unenforced[i] = outcome
		}
	}
	return ctx.Err()
}

// catchUp gives a sighting's evidence the last revision that its unit has applied, which may be later than when it ended.
func (s *Service) catchUp(ctx context.Context, seen *api.Sighting) error {
	if seen.Ended.Unit == nil {
		return nil
	}
	last, err := s.db.UnitEvent(ctx, seen.UnitCluster(), *seen.Ended.Unit)
	if err == nil && last.Unit.State == api.UnitHealthy && last.Time.After(seen.Ended.Time) {
		evidence := *seen.Ended
		if evidence.Unit = &last.Unit.Unit; seen.Hub == "" {
			evidence.Policy = last.Policy
		}
		seen.Ended = &evidence
	}
	return ignoreAbsent(err)
}

// appliedAfterAll reports whether a warning or an audit's finding is about a refused object
// that has been applied since. Its record says so, or is about to.
func appliedAfterAll(records []store.Record, cluster string, v api.Violation) bool {
	return slices.ContainsFunc(records, func(r store.Record) bool {
		return r.State == api.DenialOpen && slices.ContainsFunc(r.Sightings, func(s api.Sighting) bool {
			applied := s.Kind == api.SightingApply && (s.Unenforced != nil || over(r.Denial))
			return applied && s.Cluster == cluster && hasFault(s, v)
		})
	})
}

// reopenUnenforced takes back the end of each apply that went through with its violation, and reports whether there was one.
func reopenUnenforced(r *store.Record, found result) (reopened bool) {
	for i, outcome := range found.unenforced {
		s := &r.Sightings[i]
		if s.Ended == nil || !s.Ended.Time.Equal(outcome.Time) {
			continue // It was seen again during the search.
		}
		if s.Unenforced == nil {
			s.Unenforced = &api.Unenforced{Time: outcome.Time, GateOff: s.Ended.GateOff}
			r.Note(outcome.Time, api.TimelineUnit, s.Cluster, outcome.Explanation)
		}
		s.Unenforced.Explanation = outcome.Explanation
		s.Ended, s.Effect, s.Applied, s.HeldBack, s.Gone = nil, "", nil, nil, nil
		r.Due, r.Attempts, reopened = time.Time{}, 0, true
	}
	return reopened
}
