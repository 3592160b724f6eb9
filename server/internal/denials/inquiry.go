package denials

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	// A round takes this many records, for this long, before it stores what it found and looks for more urgent ones.
	roundRecords = 200
	roundTime    = 30 * time.Second
	searchTime   = 10 * time.Minute
	// patience is how long a search may keep failing before the team is told without its result.
	patience      = 10 * time.Minute
	maxErrorBytes = 500
	maxWordsBytes = 2000
)

// result is what one search gave.
type result struct {
	record     store.Record // As it was when the search began.
	answer     attribute.Answer
	resolution api.Resolution
	// unenforced holds, by the sighting's place, the applies that went through with the violation.
	unenforced map[int]api.Resolution
	err        error
}

// inquire searches for the causes and outcomes that are due in one repository. They are
// stored together, so that the denials of one commit leave in one message.
func (s *Service) inquire(ctx context.Context, lane string) error {
	return s.db.Exclusively(ctx, "inquiry/"+lane, func() error {
		start := time.Now()
		turn, _ := s.turns.LoadOrStore(lane, &store.SearchTurn{})
		due, more, err := s.db.DueRecords(ctx, lane, start, roundRecords, turn.(*store.SearchTurn))
		if err != nil {
			return err
		}
		inquiry := s.finder.Begin()
		defer inquiry.End()
		var results []result
		for _, r := range due {
			if results = append(results, s.search(ctx, inquiry, r)); time.Since(start) > roundTime {
				break
			}
		}
		for batch := range batchesOf(results) {
			if err := s.fileBatch(ctx, batch, outcomesIn(results) >= floodOutcomes); err != nil {
				return err
			}
		}
		if more {
			return store.ErrUnfinished
		}
		return nil
	})
}

// floodOutcomes is how many outcomes one transaction stores. A round that has as many is part of
// a flood, whose news goes into the channels' digests rather than into a message for each transaction.
const floodOutcomes = 50

func outcomesIn(results []result) (count int) {
	for _, found := range results {
		if found.record.Attribution.Cause != api.CausePending {
			count++
		}
	}
	return count
}

// batchesOf splits a round's results between transactions. Only outcomes fill a batch, so that causes stay together.
func batchesOf(results []result) iter.Seq[[]result] {
	return func(yield func([]result) bool) {
		start := 0
		for end := 1; end <= len(results); end++ {
			if end < len(results) && outcomesIn(results[start:end]) < floodOutcomes {
				continue
			}
			if !yield(results[start:end]) {
				return
			}
			start = end
		}
	}
}

func (s *Service) fileBatch(ctx context.Context, results []result, flood bool) error {
	var resolved []api.Denial
	if err := s.db.UpdateDenials(ctx, func(tx *store.Tx) (err error) {
		resolved, err = s.file(ctx, tx, results, flood)
		return err
	}); err != nil {
		return err
	}
	for _, d := range resolved {
		for _, team := range d.TeamLabels() {
			s.resolved.WithLabelValues(team, string(d.Severity), string(d.Resolution.Outcome)).Observe(d.Resolution.Time.Sub(d.Opened).Seconds())
		}
	}
	return nil
}

func (s *Service) search(ctx context.Context, inquiry *attribute.Inquiry, r store.Record) (found result) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	found.record = r
	// The search runs on whatever is in a repository, and the record would be due again after a restart.
	defer func() {
		if cause := recover(); cause != nil {
			found.err = fmt.Errorf("the search broke down: %v", cause)
		}
	}()
	if r.Attribution.Cause != api.CausePending {
		if over(r.Denial) {
			found.err = s.searchOutcome(ctx, inquiry, &found)
		}
		return found
	}
	seen := &found.record.Sightings[0]
	if seen.Kind != api.SightingApply && !seen.Audited && seen.Ended == nil {
		if seen.Unit, found.err = newestUnit(ctx, s.db.Queries, seen.Cluster, seen.Unit); found.err != nil {
			return found
		}
	}
	found.answer, found.err = inquiry.Cause(ctx, r.Object, r.DeniedBy, *seen)
	return found
}

func (s *Service) file(ctx context.Context, tx *store.Tx, results []result, flood bool) (resolved []api.Denial, err error) {
	now, announceEnd := time.Now(), outbox.Announce
	if flood {
		announceEnd = outbox.AnnounceInDigest
	}
	for _, found := range results {
		r, err := tx.Record(ctx, found.record.ID)
		if err != nil {
			if err := ignoreAbsent(err); err != nil {
				return nil, err
			}
			continue
		}
		switch pending := r.Attribution.Cause == api.CausePending; {
		case pending != (found.record.Attribution.Cause == api.CausePending) || r.State == api.DenialResolved:
			continue // Another replica was quicker.
		case pending:
			err = s.fileCause(ctx, tx, r, found, now)
		default:
			if reopenUnenforced(&r, found) {
				err = outbox.Announce(ctx, tx, s.config, &r, now)
			} else if s.fileOutcome(&r, found, now) {
				resolved = append(resolved, r.Denial)
				err = announceEnd(ctx, tx, s.config, &r, now)
			}
			if err == nil {
				err = tx.PutRecord(ctx, r)
			}
		}
		if err != nil {
			return nil, err
		}
	}
	return resolved, nil
}

func (s *Service) retry(r *store.Record, err error, now time.Time) {
	if r.Attempts == 0 {
		s.log.Warn("a search failed, and will be retried", "denial", r.ID, "error", err)
	}
	r.Attempts++
	r.Due = now.Add(outbox.Backoff(r.Attempts))
}

func (s *Service) fileCause(ctx context.Context, tx *store.Tx, r store.Record, found result, now time.Time) error {
	r.Teams = found.answer.Teams
	settled := r.Opened.Add(time.Duration(s.config.Settle))
	brief, err := mayBeBrief(ctx, tx, r, found.answer, now)
	switch {
	case err != nil:
		return err
	case found.err != nil && over(r.Denial) && now.Sub(r.Opened) > patience:
		found.answer.Attribution = api.Attribution{Cause: api.CauseUnknown, Explanation: "It was over before the search succeeded."}
	case found.err != nil:
		s.retry(&r, found.err, now)
		r.Attribution.Explanation = "The search has failed so far, and goes on: " + report.Clip(report.OneLine(found.err.Error()), maxErrorBytes)
		if now.Sub(r.Opened) > patience {
			if err := outbox.Announce(ctx, tx, s.config, &r, now); err != nil {
				return err
			}
		}
		return tx.PutRecord(ctx, r)
	case r.Sightings[0].UnitState != found.record.Sightings[0].UnitState && r.Sightings[0].UnitState == api.UnitDenied:
		return nil // The unit's status came during the search, which is due again.
	case brief:
		r.Due, r.Attempts, r.Attribution.Explanation = time.Time{}, 0, "What git describes passes the rule, so this may have been brief. The search goes on if it is seen again."
		return tx.PutRecord(ctx, r)
	case found.answer.Cause == api.CauseDirectPush && now.Before(settled):
		r.Due = settled // The forge may not have recorded the merge yet.
		return tx.PutRecord(ctx, r)
	}
	if r.Sightings[0].Kind != api.SightingApply {
		r.Sightings[0].Unit = found.record.Sightings[0].Unit
	}
	r.Attribution, r.Violations[0].Location, r.Attempts = found.answer.Attribution, found.answer.Location, 0
	if v := &r.Violations[0]; v.Withheld && found.answer.Message != "" {
		v.Message, v.Fix = report.Clip(found.answer.Message, maxWordsBytes), report.Clip(found.answer.Fix, maxWordsBytes)
	}
	r, quiet, err := join(ctx, tx, r, now)
	if err != nil {
		return err
	}
	if r.Due = (time.Time{}); over(r.Denial) {
		r.Due = now
	} else if err := s.announce(ctx, tx, &r, quiet, now); err != nil {
		return err
	}
	return tx.PutRecord(ctx, r)
}

// mayBeBrief reports whether a Pod's refusal needs a second report before it is news.
// A reconciler may apply a workload a moment before what its Pods need.
func mayBeBrief(ctx context.Context, tx *store.Tx, r store.Record, answer attribute.Answer, now time.Time) (bool, error) {
	if !answer.PassesInGit || r.Sightings[0].Kind != api.SightingController || r.LastSeen.After(r.Opened) || over(r.Denial) {
		return false, nil
	}
	// An audit cannot see a Pod that was never made, so it may have ended the first report.
	earlier, err := tx.ReportedBefore(ctx, r.Denial, r.Violations[0].Rule, now.Add(-podRetryWindow))
	return !earlier, err
}

// podRetryWindow is well above the longest that a controller waits between attempts.
const podRetryWindow = time.Hour

// announce queues the news of a record. A quiet change reaches the forge alone.
func (s *Service) announce(ctx context.Context, tx *store.Tx, r *store.Record, quiet bool, now time.Time) error {
	if quiet {
		return outbox.UpdateForge(ctx, tx, r.Denial, now)
	}
	return outbox.Announce(ctx, tx, s.config, r, now)
}

func (s *Service) fileOutcome(r *store.Record, found result, now time.Time) (resolved bool) {
	switch {
	case !over(r.Denial):
		r.Due = time.Time{}
	case found.resolution.Outcome == "" || len(found.unenforced) > 0: // It ended during the round, and is due again.
	case found.err != nil && now.Sub(found.resolution.Time) < patience:
		s.retry(r, found.err, now)
	default:
		r.State, r.Resolution, r.Due, r.Attempts = api.DenialResolved, &found.resolution, time.Time{}, 0
		r.Note(now, api.TimelineResolved, "", notice.Outcome(found.resolution))
		return true
	}
	return false
}

// reopenWindow is how long after its end a record takes in new sightings of the same cause.
const reopenWindow = 7 * 24 * time.Hour

// join merges a record whose cause was just found into the object's earlier record of that cause, if there is one.
// It is quiet if the channels have heard the denial end, and this is only a cluster that lags behind, or a warning.
func join(ctx context.Context, tx *store.Tx, r store.Record, now time.Time) (joined store.Record, quiet bool, err error) {
	into, err := tx.SameDenial(ctx, r.Denial, now.Add(-reopenWindow))
	if err != nil {
		r.Note(now, api.TimelineAttributed, "", notice.Cause(r.Attribution))
		return r, false, ignoreAbsent(err)
	}
	if into.Timeline, err = tx.Timeline(ctx, r.ID); err != nil {
		return r, false, err
	}
	seen := r.Sightings[0]
	j := slices.IndexFunc(into.Sightings, func(s api.Sighting) bool { return samePlace(s, seen) })
	again := j >= 0 && into.Sightings[j].Ended != nil
	quiet = into.Told == string(api.DenialResolved) && (seen.Kind == api.SightingStored || !again)
	if !slices.Contains(into.Rules(), r.Violations[0].Rule) && into.Told != "" {
		into.Told, quiet = string(api.CausePending), false // A further rule is news.
	}
	into.State, into.Resolution = api.DenialOpen, nil
	if !slices.ContainsFunc(into.Violations, func(v api.LocatedViolation) bool { return decide.SameReport(v.Violation, r.Violations[0].Violation) }) {
		into.Violations = append(into.Violations, r.Violations[0])
	}
	switch {
	case j < 0:
		into.Sightings = append(into.Sightings, seen)
	case again:
		into.Sightings[j] = seen
	default:
		into.Sightings[j].Violations = append(into.Sightings[j].Violations, seen.Violations...)
		into.Sightings[j].LastSeen = later(into.Sightings[j].LastSeen, seen.LastSeen)
	}
	into.LastSeen = later(into.LastSeen, r.LastSeen)
	into.Teams, into.Attribution.Owners = union(into.Teams, r.Teams), union(into.Attribution.Owners, r.Attribution.Owners)
	return into, quiet, tx.DeleteRecord(ctx, r.ID)
}

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}
