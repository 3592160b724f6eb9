package denials

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

func endsDenials(state api.UnitState) bool {
	return state == api.UnitHealthy || state == api.UnitDeleted
}

// describeRefusal copies what a unit's status says of the attempt as a whole.
func describeRefusal(s *api.Sighting, e api.UnitEvent) {
	s.Unit, s.UnitState, s.Effect, s.Applied, s.HeldBack, s.Gone = &e.Unit, e.State, e.Effect, e.Applied, e.HeldBack, e.Gone
}

// unit takes a reconciler's status, which alone can end a refused apply.
func (in *intake) unit(ctx context.Context, e api.UnitEvent) error {
	if newest, err := in.tx.PutUnitEvent(ctx, in.Cluster, in.Event); !newest {
		return err
	}
	var steps []step
	refusal := in.sighting(api.SightingApply, nil, nil)
	describeRefusal(&refusal, e)
	if err := in.atDestination(ctx, &refusal); err != nil {
		return err
	}
	for _, d := range e.Denials {
		seen := refusal
		seen.Violations, seen.DenialID, seen.Deletion = d.Violations, d.DenialID, d.Deletion
		if d.Object.Kind == "" {
			d.Object = bundles.ObjectRef{Kind: e.Unit.Kind, Namespace: e.Unit.Namespace, Name: e.Unit.Name}
		}
		steps = append(steps, in.stepsToSee(d.Object, d.DeniedBy, seen)...)
	}
	if err := in.run(ctx, steps); err != nil {
		return err
	}
	return in.eachOpen(ctx, store.TagOpenUnit(in.Cluster, e.Unit), func(r *store.Record, s *api.Sighting) (bool, error) {
		ofThisUnit := s.Kind == api.SightingApply && s.Unit != nil && s.UnitCluster() == in.Cluster && s.Unit.String() == e.Unit.String()
		if !ofThisUnit || s.LastSeen.After(in.Time) {
			return false, nil
		}
		return in.follow(ctx, r, s, e)
	})
}

// follow brings an open sighting up to date with its unit's status, and reports whether that changed it.
func (in *intake) follow(ctx context.Context, r *store.Record, s *api.Sighting, e api.UnitEvent) (changed bool, err error) {
	changed = s.UnitState != e.State
	switch {
	case s.Unenforced != nil && s.Audited:
		// Complete audits see the object, so one of them ends this, once the last Pod of the old template has gone too.
		return false, nil
	case e.State == api.UnitHealthy:
		in.end(r, s, api.Evidence{Outcome: api.OutcomeCleared, Unit: &e.Unit, GateOff: e.GateOff && s.Hub == ""}, fmt.Sprintf("%s applied everything.", e.Unit))
		if s.Hub != "" {
			s.Ended.Policy, _, err = in.policyOf(ctx, s.Cluster)
		}
		changed = true
	case s.Unenforced != nil: // The cluster holds the object, whatever becomes of the unit.
		return false, nil
	case e.State == api.UnitDeleted:
		in.end(r, s, api.Evidence{Outcome: api.OutcomeUnitDeleted}, fmt.Sprintf("%s was deleted.", e.Unit))
	case e.State == api.UnitDenied && (changed || len(e.Denials) == 0 || len(e.Gone) > len(s.Gone)):
		// It names another object, since a Kustomization names one at a time, or Flux has masked the name.
		// In either case the agent may not have looked for this one.
		gone, effect := s.Gone, s.Effect
		if describeRefusal(s, e); len(e.Gone) == 0 && len(gone) > 0 {
			s.Gone, s.Effect = gone, effect
		}
		in.hasten(r)
		changed = true
	case changed && slices.Contains([]api.UnitState{api.UnitOutage, api.UnitFailed, api.UnitWaiting, api.UnitSuspended}, e.State):
		r.Note(in.Time, api.TimelineUnit, in.Cluster, fmt.Sprintf("%s is now in the state %q, which does not show that this is over.", e.Unit, e.State))
	}
	s.UnitState = e.State
	return changed, err
}

// put stores a record. If its channels have heard of it, they are told when an object goes missing or a refusal returns.
func (in *intake) put(ctx context.Context, r store.Record) error {
	heard := r.Told != "" && r.Told != string(api.CausePending) && r.Told != string(api.DenialResolved)
	if heard && !over(r.Denial) && r.Attribution.Cause != api.CausePending && r.Told != string(r.Standing()) {
		if err := outbox.Announce(ctx, in.tx, in.config, &r, in.now); err != nil {
			return err
		}
	}
	return in.tx.PutRecord(ctx, r)
}

// visitor looks at an open sighting, and reports whether it changed it or its record.
type visitor func(*store.Record, *api.Sighting) (bool, error)

// eachOpen visits the open sightings that have a tag, and perhaps others of their records, from where the
// last turn stopped. It always takes one batch, and stops when the turn is over.
func (in *intake) eachOpen(ctx context.Context, tag store.Tag, visit visitor) error {
	for {
		records, next, err := in.tx.SightedWith(ctx, tag, in.progress.After)
		if err != nil {
			return err
		}
		if err := in.visitOpen(ctx, records, visit); err != nil || next == "" {
			return err
		}
		in.progress.After = next
		if time.Now().After(in.until) {
			return errTurnOver
		}
	}
}

func (in *intake) visitOpen(ctx context.Context, records []store.Record, visit visitor) error {
	for _, r := range records {
		dirty := false
		for i := range r.Sightings {
			if s := &r.Sightings[i]; s.Ended == nil {
				changed, err := visit(&r, s)
				if dirty = dirty || changed; err != nil {
					return err
				}
			}
		}
		if dirty {
			if err := in.put(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *intake) end(r *store.Record, s *api.Sighting, evidence api.Evidence, text string) {
	evidence.Time, evidence.Policy = in.Time, in.Policy
	s.Ended = &evidence
	r.Note(in.Time, api.TimelineEnded, s.Cluster, text)
	if !over(r.Denial) {
		return
	}
	r.Due = in.now
	if evidence.Audited && s.Unit != nil {
		// The audit may have seen a fix before the unit's status names its commit.
		r.Due = in.now.Add(time.Duration(in.config.Settle))
	}
}

func over(d api.Denial) bool {
	return !slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool { return s.Ended == nil })
}

// newestUnit gives a unit with the revisions that it last reported, which may be later than a sighting's.
func newestUnit(ctx context.Context, q store.Queries, cluster string, unit *api.Unit) (*api.Unit, error) {
	var last api.Event
	var err error
	if unit != nil {
		last, err = q.UnitEvent(ctx, cluster, *unit)
	}
	if last.Unit == nil || last.Unit.State == api.UnitDeleted {
		return unit, ignoreAbsent(err)
	}
	return &last.Unit.Unit, nil
}
