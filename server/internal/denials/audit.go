package denials

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

// audit takes one page of an audit. The last page of a complete one ends what the audit did not find.
func (in *intake) audit(ctx context.Context, page api.AuditEvent) error {
	if err := in.run(ctx, in.stepsOfAudit(page)); err != nil || page.Summary == nil {
		return err
	}
	results, whole, err := in.wholeAudit(ctx, page)
	if !whole {
		return err
	}
	if err := in.eachOpen(ctx, store.TagOpenIn(in.Cluster), func(r *store.Record, s *api.Sighting) (bool, error) {
		if s.Cluster != in.Cluster || !in.auditCanEnd(*s, page.Started) {
			return false, nil
		}
		return in.holdToAudit(ctx, r, s, *page.Summary, results)
	}); err != nil {
		return err
	}
	// An agent's clock may have been far ahead, and the event's own time has been put right.
	if page.Started.After(in.Time) {
		page.Started = in.Time
	}
	return in.tx.PutAudit(ctx, in.Cluster, page.Started)
}

func (in *intake) stepsOfAudit(page api.AuditEvent) (steps []step) {
	for _, result := range page.Results {
		if len(result.Exemptions) > 0 {
			steps = append(steps, func(ctx context.Context) error { return in.noteExpiries(ctx, result) })
		}
		seen := in.sighting(api.SightingStored, result.Unit, result.Violations)
		seen.Audited, seen.Marked = true, result.Marked
		steps = append(steps, in.stepsToSee(result.Workload, api.DeniedByRemit, seen)...)
		for _, refusal := range result.Refused {
			seen := in.sighting(api.SightingController, result.Unit, refusal.Violations)
			seen.Audited, seen.Marked, seen.DenialID, seen.Admitted = true, result.Marked, refusal.DenialID, refusal.Admitted
			steps = append(steps, in.stepsToSee(result.Workload, refusal.DeniedBy, seen)...)
		}
	}
	return steps
}

// holdToAudit ends a sighting that a complete audit shows to be over, and marks one that stays
// open although the audit did not find it. It reports whether that changed the sighting.
func (in *intake) holdToAudit(ctx context.Context, r *store.Record, s *api.Sighting, summary api.AuditSummary, results auditResults) (bool, error) {
	own := results[r.Object.String()]
	if s.Recurs() && foundAgain(*s, own) {
		return false, nil
	}
	if summary.Complete {
		outcome, text := audited(r.Denial, *s, slices.Concat(own, results["Namespace "+r.Object.Namespace]), summary.Rules)
		if outcome != "" {
			unit, err := newestUnit(ctx, in.tx.Queries, s.UnitCluster(), s.Unit)
			in.end(r, s, api.Evidence{Outcome: outcome, Audited: true, Unit: unit}, text)
			return true, err
		}
		if firstAudit := s.Unenforced != nil && !s.Audited; firstAudit {
			s.Audited = true
			return true, nil
		}
	}
	if !s.Recurs() {
		return false, nil
	}
	s.Unconfirmed = true
	return true, nil
}

// foundAgain reports whether an audit's results for an object have one of a sighting's violations.
func foundAgain(s api.Sighting, results []api.AuditResult) bool {
	var found []api.Violation
	for _, result := range results {
		found = append(found, result.Violations...)
		for _, refusal := range result.Refused {
			found = append(found, refusal.Violations...)
		}
	}
	return slices.ContainsFunc(found, func(v api.Violation) bool { return hasFault(s, v) })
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

// auditResults holds all of an audit's results by workload.
type auditResults map[string][]api.AuditResult

func (in *intake) auditKey() string { return in.Cluster + " " + in.ID }

// wholeAudit gives an audit's results, if every page has arrived.
func (in *intake) wholeAudit(ctx context.Context, last api.AuditEvent) (auditResults, bool, error) {
	if results, held := in.audits.Get(in.auditKey()); held {
		return results, true, nil
	}
	start := time.Now()
	events, err := in.tx.AuditPages(ctx, in.Cluster, last.Run)
	results, pages := auditResults{}, map[int]bool{}
	for _, event := range events {
		if n := event.Audit.Page; n >= 0 && n <= last.Page {
			pages[n] = true
		}
		for _, result := range event.Audit.Results {
			results[result.Workload.String()] = append(results[result.Workload.String()], result)
		}
	}
	if err != nil || len(pages) != last.Page+1 {
		return nil, false, err
	}
	in.audits.Add(in.auditKey(), results)
	// The turn is lengthened, so that reading the pages again never takes more than half of all the work.
	in.until = in.until.Add(2 * time.Since(start))
	return results, true, nil
}
