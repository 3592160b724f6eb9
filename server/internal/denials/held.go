package denials

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	holdPeriod = time.Second
	// holdRefresh is how often a cluster is looked at without news from it. A unit
	// that waits for another reports nothing when its own repository moves on.
	holdRefresh = 5 * time.Minute
)

// holdWatch tells those whom somebody else's refusal holds up: the authors of merged
// pull requests that are not applied, and the teams that have fixed their own fault.
type holdWatch struct {
	*Service
	backlog *attribute.Backlog
	looks   map[string]look // By cluster.
}

// look is what this replica last did about a cluster.
type look struct {
	version  store.ClusterVersion
	next     time.Time
	failures int
}

func (s *Service) newHoldWatch() *holdWatch {
	return &holdWatch{Service: s, backlog: attribute.NewBacklog(), looks: map[string]look{}}
}

func (w *holdWatch) step(ctx context.Context) error {
	clusters, err := w.db.HeldClusters(ctx)
	if err != nil {
		return err
	}
	for _, cluster := range clusters {
		version, err := w.db.ClusterVersion(ctx, cluster)
		if err != nil {
			return err
		}
		last := w.looks[cluster]
		if last.version == version && time.Now().Before(last.next) {
			continue
		}
		err = w.db.Exclusively(ctx, "holds/"+cluster, func() error {
			return guarded(ctx, func(ctx context.Context) error { return w.review(ctx, cluster) })
		})
		switch {
		case err == nil:
			w.looks[cluster] = look{version: version, next: time.Now().Add(holdRefresh)}
		case !errors.Is(err, store.ErrBusy) && ctx.Err() == nil:
			if last.failures == 0 {
				w.log.Warn("the search for held-back pull requests failed, and will be retried", "cluster", cluster, "error", err)
			}
			w.looks[cluster] = look{version: version, next: time.Now().Add(outbox.Backoff(last.failures + 1)), failures: last.failures + 1}
		}
	}
	return nil
}

// guarded runs a search with a deadline. It turns a panic into an error, because the search runs on whatever is in a repository.
func guarded(ctx context.Context, search func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, searchTime)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the search broke down: %v", cause)
		}
	}()
	return search(ctx)
}

// review works out a cluster's holds from what its units last reported, and queues what has changed.
func (w *holdWatch) review(ctx context.Context, cluster string) error {
	events, err1 := w.db.UnitEvents(ctx, cluster)
	refusals, err2 := w.db.RefusalsIn(ctx, cluster)
	holds, err3 := w.db.OpenHolds(ctx, cluster)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	inquiry := w.finder.Begin()
	defer inquiry.End()
	jam, err := newJam(ctx, inquiry, cluster, events, refusals)
	if err != nil {
		return err
	}
	// One repository that cannot be read does not keep the news from the others.
	var failures []error
	for _, event := range events {
		found, err := w.heldIn(ctx, inquiry, jam, event)
		failures = append(failures, err)
		for _, hold := range found {
			if !slices.ContainsFunc(holds, func(h api.Hold) bool { return sameHold(h, hold) }) {
				holds = append(holds, hold)
			}
		}
	}
	var current []api.Hold
	for _, hold := range holds {
		known, err := jam.update(ctx, inquiry, &hold)
		if failures = append(failures, err); known && err == nil {
			current = append(current, hold)
		}
	}
	return errors.Join(append(failures, w.recordHolds(ctx, current), w.recordWaits(ctx, jam, refusals))...)
}

func sameHold(a, b api.Hold) bool {
	return a.Repository == b.Repository && a.Pull == b.Pull && a.Unit.String() == b.Unit.String()
}

// heldIn lists the pull requests that a refusal keeps one unit from applying, but for those that are blamed for it.
func (w *holdWatch) heldIn(ctx context.Context, inquiry *attribute.Inquiry, jam *jam, event api.Event) ([]api.Hold, error) {
	unit := event.Unit.Unit
	refused := jam.refusedAhead(unit.String())
	if blockers, _ := jam.blockersOf(refused); len(blockers) == 0 {
		return nil, nil
	}
	holds, err := w.backlog.Holds(ctx, inquiry, jam.cluster, event, jam.units[refused[0]].Unit.Unit)
	return slices.DeleteFunc(holds, func(h api.Hold) bool { return jam.blames(refused, h) }), err
}

// changesAtOnce bounds a transaction that records holds or waits.
const changesAtOnce = 50

func (w *holdWatch) recordHolds(ctx context.Context, holds []api.Hold) error {
	return inBatches(ctx, w.db, holds, func(tx *store.Tx, hold api.Hold) error {
		now := time.Now()
		changed, err := tx.PutHold(ctx, hold, now)
		if err != nil || !changed {
			return err
		}
		return outbox.UpdateHeld(ctx, tx, hold, now)
	})
}

func (w *holdWatch) recordWaits(ctx context.Context, jam *jam, refusals []store.Record) error {
	changed := slices.DeleteFunc(refusals, func(r store.Record) bool { return !jam.updateWaits(&r) })
	return inBatches(ctx, w.db, changed, func(tx *store.Tx, old store.Record) error {
		// The record is read again, because intake has gone on meanwhile.
		r, err := tx.Record(ctx, old.ID)
		if err != nil {
			return ignoreAbsent(err)
		}
		return recordWait(ctx, tx, jam, r, time.Now())
	})
}

func inBatches[T any](ctx context.Context, db *store.Store, items []T, change func(*store.Tx, T) error) error {
	for batch := range slices.Chunk(items, changesAtOnce) {
		if err := db.UpdateDenials(ctx, func(tx *store.Tx) error {
			for _, item := range batch {
				if err := change(tx, item); err != nil {
					return err
				}
			}
			return nil
		}); err != nil {
			return err
		}
	}
	return nil
}

// updateWaits sets whom a record's refusals in this cluster wait for, and reports whether that changed any.
func (j *jam) updateWaits(r *store.Record) (changed bool) {
	for i := range r.Sightings {
		s := &r.Sightings[i]
		if !j.concerns(*s) {
			continue
		}
		if blockers, known := j.waitOf(r.ID, *s.Unit); known && !reflect.DeepEqual(blockers, s.WaitingFor) {
			s.WaitingFor, changed = blockers, true
		}
	}
	return changed
}

// recordWait stores whom a fixed refusal waits for. Its channels hear when the wait begins, and not each time that the queue changes.
func recordWait(ctx context.Context, tx *store.Tx, jam *jam, r store.Record, now time.Time) error {
	waited := len(r.WaitingFor()) > 0
	if !jam.updateWaits(&r) {
		return nil
	}
	blockers := r.WaitingFor()
	if len(blockers) > 0 && !waited {
		r.Note(now, api.TimelineWaiting, jam.cluster, notice.Waiting(r.Denial))
		// A team that only waits for itself has been told of its other refusal.
		if slices.ContainsFunc(blockers, func(b api.Blocker) bool { return !slices.Equal(b.Teams, r.Teams) }) {
			if err := outbox.Remind(ctx, tx, r, "waiting", now, now); err != nil {
				return err
			}
		}
	}
	if err := outbox.UpdateForge(ctx, tx, r.Denial, now); err != nil {
		return err
	}
	return tx.PutRecord(ctx, r)
}
