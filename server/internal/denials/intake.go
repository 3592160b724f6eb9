package denials

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/server/internal/store"
)

// MaxOpenWarnings is how many open records a cluster may have before its new warnings are
// dropped. Refusals have as much room again, so that warnings cannot crowd them out.
const MaxOpenWarnings = 20_000

// intake is one turn at the taking of one event.
type intake struct {
	*Service
	tx     *store.Tx
	audits *lru.Cache[string, auditResults]
	api.Event
	Cluster string
	// progress is where the last turn stopped, and is moved on by this one.
	progress   *store.EventProgress
	now, until time.Time
	// open counts the cluster's open records, from the first time that one is to be added.
	open *int
}

// errTurnOver stops the taking of an event that has more to do. All that was done so far stands.
var errTurnOver = errors.New("the event's turn is over")

func ignoreAbsent(err error) error {
	if errors.Is(err, store.ErrNotFound) {
		return nil
	}
	return err
}

func (in *intake) take(ctx context.Context) error {
	switch {
	case in.Admission != nil:
		return in.admission(ctx, *in.Admission)
	case in.Unit != nil:
		return in.unit(ctx, *in.Unit)
	case in.Audit != nil:
		return in.audit(ctx, *in.Audit)
	}
	return nil
}

// step is one short piece of what an event has to put on record. An event gives the same steps at each of its turns.
type step func(context.Context) error

// violationsPerStep keeps a step short even for an object with thousands of faults.
const violationsPerStep = 100

// stepsToSee gives the steps that file a sighting's violations.
func (in *intake) stepsToSee(object bundles.ObjectRef, deniedBy string, seen api.Sighting) (steps []step) {
	for violations := range slices.Chunk(seen.Violations, violationsPerStep) {
		part := seen
		part.Violations = violations
		steps = append(steps, func(ctx context.Context) error { return in.see(ctx, object, deniedBy, part) })
	}
	return steps
}

// run takes the steps that earlier turns have not. It always takes one, and stops when the turn is over.
func (in *intake) run(ctx context.Context, steps []step) error {
	for in.progress.Filed < len(steps) {
		if err := steps[in.progress.Filed](ctx); err != nil {
			return err
		}
		in.progress.Filed++
		if in.progress.Filed < len(steps) && time.Now().After(in.until) {
			return errTurnOver
		}
	}
	return nil
}

func (in *intake) sighting(kind api.SightingKind, unit *api.Unit, violations []api.Violation) api.Sighting {
	return api.Sighting{Cluster: in.Cluster, Kind: kind, Unit: unit, Violations: violations, Policy: in.Policy, FirstSeen: in.Time, LastSeen: in.Time}
}

func (in *intake) admission(ctx context.Context, e api.AdmissionEvent) error {
	if e.Rehearsal() {
		return nil
	}
	seen := in.sighting(api.SightingDirect, e.Unit, e.Violations)
	seen.DenialID, seen.Requester, seen.Marked, seen.Deletion = e.DenialID, e.Requester, e.Marked, e.Operation == "DELETE"
	switch class := e.Requester.Class; {
	case !e.Denied:
		seen.Kind = api.SightingStored
	case class == api.RequesterReconciler:
		seen.Kind = api.SightingApply
	case class == api.RequesterController, class == api.RequesterService && e.Object != e.Workload:
		seen.Kind = api.SightingController
	}
	if seen.Kind == api.SightingApply && e.Unit != nil {
		last, err := in.tx.UnitEvent(ctx, in.Cluster, *e.Unit)
		switch {
		case ignoreAbsent(err) != nil:
			return err
		case err != nil || last.Time.Before(in.Time):
		case endsDenials(last.Unit.State):
			return nil // Another replica has already reported that it is over.
		case last.Unit.State == api.UnitDenied:
			describeRefusal(&seen, *last.Unit)
		}
	}
	return in.run(ctx, in.stepsToSee(cmp.Or(e.Workload, e.Object), api.DeniedByRemit, seen))
}

// see files each of a sighting's violations under the record that has it, or under a new one.
func (in *intake) see(ctx context.Context, object bundles.ObjectRef, deniedBy string, seen api.Sighting) error {
	records, err := in.tx.RecordsNear(ctx, object, seen)
	if err != nil {
		return err
	}
	changed := map[int]bool{}
	for _, v := range seen.Violations {
		if seen.Kind == api.SightingStored && appliedAfterAll(records, seen.Cluster, v) {
			continue
		}
		seen, err := in.pair(ctx, records, deniedBy, seen, v)
		if err != nil {
			return err
		}
		i, known := holder(records, deniedBy, seen, v)
		if known != nil && known.Ended != nil {
			continue // The event is older than the evidence.
		}
		if known != nil {
			if err := in.followEnforcement(ctx, &records[i], known, v); err != nil {
				return err
			}
			in.repeat(&records[i], known, seen, v)
		} else if room, err := in.makeRoom(ctx, seen.Kind); room {
			i, records = len(records), append(records, in.newRecord(object, deniedBy, seen, v))
		} else if err != nil {
			return err
		} else {
			continue
		}
		changed[i] = true
	}
	for i := range changed {
		if err := in.put(ctx, records[i]); err != nil {
			return err
		}
	}
	return nil
}

func hasFault(s api.Sighting, v api.Violation) bool {
	return slices.ContainsFunc(s.Violations, func(had api.Violation) bool { return decide.SameReport(had, v) })
}

// samePlace reports whether one piece of evidence would end both.
func samePlace(a, b api.Sighting) bool {
	otherWriter := a.Kind == api.SightingDirect && a.Requester != b.Requester
	otherUnit := a.Kind == api.SightingApply && a.Unit != nil && b.Unit != nil && a.Unit.String() != b.Unit.String()
	return a.Cluster == b.Cluster && a.Kind == b.Kind && !otherWriter && !otherUnit
}

// holder finds the sighting that already tells of a violation: an open one, or one that ended after this was seen.
func holder(records []store.Record, deniedBy string, seen api.Sighting, v api.Violation) (int, *api.Sighting) {
	for i := range records {
		for j := range records[i].Sightings {
			s := &records[i].Sightings[j]
			if records[i].DeniedBy == deniedBy && samePlace(*s, seen) &&
				(s.Ended == nil || !s.Ended.Time.Before(seen.LastSeen)) &&
				hasFault(*s, v) {
				return i, s
			}
		}
	}
	return 0, nil
}

func (in *intake) repeat(r *store.Record, s *api.Sighting, seen api.Sighting, v api.Violation) {
	// The time of the cluster's last audit stands for a finding that audits keep reporting, so that they rewrite nothing.
	awaitsRepeat := r.Attribution.Cause == api.CausePending && r.Due.IsZero()
	routine := seen.Audited && s.Recurs() && !awaitsRepeat && cmp.Or(seen.DenialID, s.DenialID) == s.DenialID
	s.Audited, s.Requester = s.Audited || seen.Audited, cmp.Or(s.Requester, seen.Requester)
	if i := slices.IndexFunc(s.Violations, func(had api.Violation) bool { return decide.SameReport(had, v) }); len(s.Violations[i].Path) == 0 {
		s.Violations[i].Path = v.Path // A reconciler's status has only the field's name.
	}
	if seen.UnitState == api.UnitDenied && (s.UnitState == "" || !seen.LastSeen.Before(s.LastSeen)) {
		if s.UnitState == "" && r.Attribution.Cause == api.CauseUnknown && len(r.Sightings) == 1 {
			// The status came too late for the first search, which had no revision to go by.
			if r.Attribution = (api.Attribution{Cause: api.CausePending}); r.Told != "" {
				r.Told = string(api.CausePending)
			}
		}
		s.Unit, s.UnitState, s.Effect, s.Applied, s.HeldBack = seen.Unit, seen.UnitState, seen.Effect, seen.Applied, seen.HeldBack
		s.Hub, s.Gone, s.Unenforced, s.Deletion = seen.Hub, seen.Gone, nil, s.Deletion || seen.Deletion
		in.hasten(r)
	}
	if seen.LastSeen.After(s.LastSeen) && !routine {
		s.Unconfirmed = s.Unconfirmed && !seen.Audited
		s.LastSeen, s.DenialID = seen.LastSeen, cmp.Or(seen.DenialID, s.DenialID)
		if r.LastSeen = later(r.LastSeen, seen.LastSeen); r.Due.IsZero() {
			in.hasten(r)
		}
	}
}

// hasten starts the search for a record that was waiting for news.
func (in *intake) hasten(r *store.Record) {
	if r.Attribution.Cause == api.CausePending && r.Attempts == 0 {
		r.Due, r.Lane = in.now, in.finder.Lane(r.Sightings[0].Unit)
	}
}

func (in *intake) makeRoom(ctx context.Context, kind api.SightingKind) (bool, error) {
	if in.open == nil {
		count, err := in.tx.CountTagged(ctx, store.TagOpenIn(in.Cluster))
		if err != nil {
			return false, err
		}
		in.open = &count
	}
	if *in.open >= 2*MaxOpenWarnings || *in.open >= MaxOpenWarnings && kind == api.SightingStored {
		in.overflow.Inc()
		return false, nil
	}
	*in.open++
	return true, nil
}

var firstSights = map[api.SightingKind]string{
	api.SightingApply:      "The reconciler's write was refused",
	api.SightingController: "What the workload makes was refused",
	api.SightingDirect:     "A direct write was refused",
	api.SightingStored:     "The cluster holds the object, with a finding",
}

func (in *intake) newRecord(object bundles.ObjectRef, deniedBy string, seen api.Sighting, v api.Violation) store.Record {
	seen.Violations = []api.Violation{v}
	r := store.Record{Due: in.now, Lane: in.finder.Lane(seen.Unit), Denial: api.Denial{
		ID: strings.ToLower(rand.Text()[:12]), State: api.DenialOpen, Severity: api.SeverityRefused, DeniedBy: deniedBy, Object: object,
		Violations: []api.LocatedViolation{{Violation: v}}, Sightings: []api.Sighting{seen},
		Attribution: api.Attribution{Cause: api.CausePending}, Opened: seen.FirstSeen, LastSeen: seen.LastSeen,
	}}
	if seen.Kind == api.SightingStored {
		r.Severity = api.SeverityWarning
	}
	// Until the reconciler writes its status, the unit still names the revision before.
	if seen.UnitState == "" && (seen.Kind == api.SightingApply || seen.Unit != nil && !seen.Audited) {
		r.Due = in.now.Add(time.Duration(in.config.Settle))
	}
	if seen.Hub != "" && seen.Policy == (api.ActivePolicy{}) {
		r.Due = in.now.Add(time.Duration(in.config.Settle)) // The destination's agent may yet say what it is called.
	}
	r.Note(seen.FirstSeen, api.TimelineSeen, seen.Cluster, fmt.Sprintf("%s, by rule %s.", firstSights[seen.Kind], v.Rule))
	return r
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
