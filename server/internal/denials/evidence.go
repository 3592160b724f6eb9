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
	for _, d := range e.Denials {
		seen := in.sighting(api.SightingApply, nil, d.Violations)
		describeRefusal(&seen, e)
		seen.DenialID, seen.Deletion = d.DenialID, d.Deletion
		if err := in.atDestination(ctx, &seen); err != nil {
			return err
		}
		if d.Object.Kind == "" {
			d.Object = bundles.ObjectRef{Kind: e.Unit.Kind, Namespace: e.Unit.Namespace, Name: e.Unit.Name}
		}
		if err := in.see(ctx, d.Object, d.DeniedBy, seen); err != nil {
			return err
		}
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

// eachOpen visits the open sightings of the tagged records, and stores those that visit changed.
func (in *intake) eachOpen(ctx context.Context, tag store.Tag, visit func(*store.Record, *api.Sighting) (bool, error)) error {
	records, err := in.tx.RecordsTagged(ctx, tag)
	if err != nil {
		return err
	}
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

// audit takes one page of an audit. The last page of a complete one ends what the audit did not find.
func (in *intake) audit(ctx context.Context, page api.AuditEvent) error {
	for _, result := range page.Results {
		if err := in.noteExpiries(ctx, result); err != nil {
			return err
		}
		seen := in.sighting(api.SightingStored, result.Unit, result.Violations)
		seen.Audited, seen.Marked = true, result.Marked
		if err := in.see(ctx, result.Workload, api.DeniedByRemit, seen); err != nil {
			return err
		}
		for _, refusal := range result.Refused {
			seen := in.sighting(api.SightingController, result.Unit, refusal.Violations)
			seen.Audited, seen.Marked, seen.DenialID, seen.Admitted = true, result.Marked, refusal.DenialID, refusal.Admitted
			if err := in.see(ctx, result.Workload, refusal.DeniedBy, seen); err != nil {
				return err
			}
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
		if s.Cluster != in.Cluster || !in.auditCanEnd(*s, page.Started) {
			return false, nil
		}
		near := slices.Concat(results[r.Object.String()], results["Namespace "+r.Object.Namespace])
		outcome, text := audited(r.Denial, *s, near, page.Summary.Rules)
		if outcome == "" {
			firstAudit := s.Unenforced != nil && !s.Audited
			s.Audited = s.Audited || firstAudit
			return firstAudit, nil
		}
		evidence := api.Evidence{Outcome: outcome, Audited: true}
		unit, err := newestUnit(ctx, in.tx.Queries, s.UnitCluster(), s.Unit)
		evidence.Unit = unit
		in.end(r, s, evidence, text)
		return true, err
	})
}

// auditCanEnd reports whether an audit that started at a time is evidence about a sighting.
func (in *intake) auditCanEnd(s api.Sighting, started time.Time) bool {
	switch {
	case s.Unenforced != nil:
		return s.Unenforced.Time.Before(started)
	case s.Kind == api.SightingApply:
		// A refused object is not in the cluster, so its unit's status decides. A hub may have yet to name that unit.
		return s.Unit == nil && s.LastSeen.Add(time.Duration(in.config.Settle)).Before(started)
	}
	return s.LastSeen.Before(started)
}

// audited says how a complete audit's results for an object and its Namespace end a sighting. The outcome is empty if they do not.
func audited(d api.Denial, s api.Sighting, results []api.AuditResult, ran []string) (outcome api.Outcome, text string) {
	some := func(test func(api.AuditResult) bool) bool { return slices.ContainsFunc(results, test) }
	if d.DeniedBy != api.DeniedByRemit {
		if some(func(result api.AuditResult) bool {
			return slices.ContainsFunc(result.Refused, func(refusal api.PodRefusal) bool { return refusal.DeniedBy == d.DeniedBy })
		}) {
			return "", ""
		}
		return api.OutcomeCleared, "A complete audit found that the gate no longer refuses the workload's Pods."
	}
	outcome, text = api.OutcomeCleared, "A complete audit found the object clean or gone."
	for _, v := range s.Violations {
		onlyWarns := func(found api.Violation) bool { return found.Rule == v.Rule && found.Enforcement != bundles.Deny }
		switch {
		case s.Unenforced != nil && some(func(result api.AuditResult) bool { return slices.ContainsFunc(result.Violations, onlyWarns) }):
			outcome, text = api.OutcomeRelaxed, fmt.Sprintf("A complete audit found that rule %s no longer denies.", v.Rule)
		case some(func(result api.AuditResult) bool { return result.Holds(v.Rule, d.Object) }):
			return "", ""
		case some(func(result api.AuditResult) bool { return slices.Contains(result.Exempted, v.Rule) }):
			outcome, text = api.OutcomeExempted, "A complete audit found the object exempted."
		case !slices.Contains(ran, v.Rule):
			outcome, text = api.OutcomeRelaxed, fmt.Sprintf("A complete audit ran without rule %s.", v.Rule)
		}
	}
	return outcome, text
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
