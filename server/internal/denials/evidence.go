package denials

import (
	"context"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

func endsDenials(state api.UnitState) bool {
	return state == api.UnitHealthy || state == api.UnitDeleted
}

func describeRefusal(s *api.Sighting, e api.UnitEvent) {
	s.Unit, s.UnitState, s.Effect, s.Applied, s.HeldBack = &e.Unit, e.State, e.Effect, e.Applied, e.HeldBack
}

// unit takes a reconciler's status, which alone can end a refused apply.
func (in *intake) unit(ctx context.Context, e api.UnitEvent) error {
	if newest, err := in.tx.PutUnitEvent(ctx, in.Cluster, in.Event); !newest {
		return err
	}
	for _, d := range e.Denials {
		seen := in.sighting(api.SightingApply, nil, d.Violations)
		describeRefusal(&seen, e)
		seen.DenialID = d.DenialID
		if d.Object.Kind == "" {
			d.Object = bundles.ObjectRef{Kind: e.Unit.Kind, Namespace: e.Unit.Namespace, Name: e.Unit.Name}
		}
		if err := in.see(ctx, d.Object, d.DeniedBy, seen); err != nil {
			return err
		}
	}
	return in.eachOpen(ctx, store.TagOpenUnit(in.Cluster, e.Unit), func(r *store.Record, s *api.Sighting) (bool, error) {
		if s.Kind != api.SightingApply || s.Unit == nil || s.Unit.String() != e.Unit.String() || s.LastSeen.After(in.Time) || s.UnitState == e.State {
			return false, nil
		}
		switch e.State {
		case api.UnitHealthy:
			in.end(r, s, api.Evidence{Outcome: api.OutcomeCleared, Unit: &e.Unit}, fmt.Sprintf("%s applied everything.", e.Unit))
		case api.UnitDeleted:
			in.end(r, s, api.Evidence{Outcome: api.OutcomeUnitDeleted}, fmt.Sprintf("%s was deleted.", e.Unit))
		case api.UnitDenied: // For another object, since a Kustomization names one at a time.
			describeRefusal(s, e)
			in.hasten(r)
		case api.UnitOutage, api.UnitFailed, api.UnitWaiting, api.UnitSuspended:
			r.Note(in.Time, api.TimelineUnit, in.Cluster, fmt.Sprintf("%s is now in the state %q, which does not show that this is over.", e.Unit, e.State))
		}
		s.UnitState = e.State
		return true, nil
	})
}

// eachOpen visits this cluster's open sightings among the tagged records, and stores those that visit changed.
func (in *intake) eachOpen(ctx context.Context, tag store.Tag, visit func(*store.Record, *api.Sighting) (bool, error)) error {
	records, err := in.tx.RecordsTagged(ctx, tag)
	if err != nil {
		return err
	}
	for _, r := range records {
		dirty := false
		for i := range r.Sightings {
			if s := &r.Sightings[i]; s.Cluster == in.Cluster && s.Ended == nil {
				changed, err := visit(&r, s)
				if dirty = dirty || changed; err != nil {
					return err
				}
			}
		}
		if dirty {
			if err := in.tx.PutRecord(ctx, r); err != nil {
				return err
			}
		}
	}
	return nil
}

func (in *intake) end(r *store.Record, s *api.Sighting, evidence api.Evidence, text string) {
	evidence.Time, evidence.Policy = in.Time, in.Policy
	s.Ended = &evidence
	r.Note(in.Time, api.TimelineEnded, in.Cluster, text)
	if over(r.Denial) {
		r.Due = in.now
	}
}

func over(d api.Denial) bool {
	return !slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool { return s.Ended == nil })
}

// audit takes one page of an audit. The last page of a complete one ends what the audit did not find.
func (in *intake) audit(ctx context.Context, page api.AuditEvent) error {
	for _, result := range page.Results {
		if err := in.noteExpiries(ctx, result); err != nil {
			return err
		}
		seen := in.sighting(api.SightingStored, result.Unit, result.Violations)
		seen.Audited = true
		if err := in.see(ctx, result.Workload, api.DeniedByRemit, seen); err != nil {
			return err
		}
	}
	if page.Summary == nil || !page.Summary.Complete {
		return nil
	}
	results, whole, err := in.wholeAudit(ctx, page)
	if !whole {
		return err
	}
	return in.eachOpen(ctx, store.TagOpenIn(in.Cluster), func(r *store.Record, s *api.Sighting) (bool, error) {
		// A refused apply is ended by its unit's status, if it has a unit.
		if s.Kind == api.SightingApply && s.Unit != nil || !s.LastSeen.Before(page.Started) {
			return false, nil
		}
		near := slices.Concat(results[r.Object.String()], results["Namespace "+r.Object.Namespace])
		evidence, text := api.Evidence{Outcome: api.OutcomeCleared}, "A complete audit found the object clean or gone."
		for _, v := range s.Violations {
			switch {
			case slices.ContainsFunc(near, func(result api.AuditResult) bool { return result.Holds(v.Rule, r.Object) }):
				return false, nil
			case slices.ContainsFunc(near, func(result api.AuditResult) bool { return slices.Contains(result.Exempted, v.Rule) }):
				evidence.Outcome, text = api.OutcomeExempted, "A complete audit found the object exempted."
			case !slices.Contains(page.Summary.Rules, v.Rule):
				evidence.Outcome, text = api.OutcomeRelaxed, fmt.Sprintf("A complete audit ran without rule %s.", v.Rule)
			}
		}
		unit, err := newestUnit(ctx, in.tx.Queries, in.Cluster, s.Unit)
		evidence.Unit = unit
		in.end(r, s, evidence, text)
		return true, err
	})
}

// wholeAudit gives an audit's results by workload, if every page has arrived.
func (in *intake) wholeAudit(ctx context.Context, last api.AuditEvent) (map[string][]api.AuditResult, bool, error) {
	events, err := in.tx.AuditPages(ctx, in.Cluster, last.Run)
	results, pages := map[string][]api.AuditResult{}, map[int]bool{}
	for _, event := range events {
		if n := event.Audit.Page; n >= 0 && n <= last.Page {
			pages[n] = true
		}
		for _, result := range event.Audit.Results {
			results[result.Workload.String()] = append(results[result.Workload.String()], result)
		}
	}
	return results, err == nil && len(pages) == last.Page+1, err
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
