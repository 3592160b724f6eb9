package store_test

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
)

var check = releasetest.Check

func addRelease(t *testing.T, tx *store.Tx, sequence uint64) error {
	release := api.Release{ReleaseID: api.ReleaseID{Channel: "stable", Sequence: sequence}, Origin: api.OriginPublish, Actor: "token:ci", Time: time.Now()}
	return tx.AddRelease(t.Context(), release, api.Archives{Cluster: []byte{0, 255}, Forge: []byte{1}})
}

func TestAReleaseIsWholeOrAbsentAndNeverGoesBack(t *testing.T) {
	t.Parallel()
	ctx, open := t.Context(), storetest.Opener(t)
	db := open()
	check(t, db.Update(ctx, func(tx *store.Tx) error { return addRelease(t, tx, 5) }))
	if err := db.Update(ctx, func(tx *store.Tx) error { return addRelease(t, tx, 5) }); !errors.Is(err, store.ErrNotNewer) {
		t.Errorf("the same sequence again: %v", err)
	}
	abandoned := errors.New("abandoned")
	if err := db.Update(ctx, func(tx *store.Tx) error { return errors.Join(addRelease(t, tx, 6), abandoned) }); !errors.Is(err, abandoned) {
		t.Errorf("got %v", err)
	}

	db = open()
	heads, err1 := db.Heads(ctx)
	archives, err2 := db.Archives(ctx, heads[0].ReleaseID)
	trail, err3 := db.Audit(ctx, math.MaxInt64, 10)
	check(t, errors.Join(err1, err2, err3))
	if got := fmt.Sprint(heads[0].ReleaseID, archives, len(trail), trail[0].Actor); got != "stable/5 {[0 255] [1]} 1token:ci" {
		t.Errorf("got %s", got)
	}
}

func TestWritersOnSeveralConnectionsTakeTurns(t *testing.T) {
	t.Parallel()
	ctx, open := t.Context(), storetest.Opener(t)
	var writers sync.WaitGroup
	for _, db := range []*store.Store{open(), open(), open()} {
		writers.Go(func() {
			for range 10 {
				if err := db.Update(ctx, func(tx *store.Tx) error {
					head, err := tx.LockChannel(ctx, "stable")
					return errors.Join(err, addRelease(t, tx, head.Sequence+1))
				}); err != nil {
					t.Error(err)
				}
			}
		})
	}
	writers.Wait()
	if heads, err := open().Heads(ctx); err != nil || heads[0].Sequence != 30 {
		t.Errorf("got %+v, %v", heads, err)
	}
}

func record(id, team string, opened time.Time) store.Record {
	return store.Record{Denial: api.Denial{
		ID: id, State: api.DenialOpen, Severity: api.SeverityRefused, Object: bundles.ObjectRef{Kind: "Pod", Namespace: "shop", Name: "a\x00\xff'; --"},
		Teams: []string{team}, Opened: opened, LastSeen: opened, Sightings: []api.Sighting{{Cluster: "prod", DenialID: "text-" + id}},
	}}
}

func TestDenialsAreFoundByEachFilter(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	check(t, db.Update(ctx, func(tx *store.Tx) error {
		return errors.Join(tx.PutRecord(ctx, record("old", "search", now.Add(-time.Hour))), tx.PutRecord(ctx, record("new", "shop", now)))
	}))
	for want, filters := range map[string][]api.DenialFilter{
		"[new old]": {{}, {Cluster: "prod", Namespace: "shop", State: api.DenialOpen, Severity: api.SeverityRefused}},
		"[new]":     {{Team: "shop"}, {Since: now.Add(-time.Minute)}},
		"[old]":     {{Team: "search", Cluster: "prod"}, {Offset: 1}},
		"[]":        {{Team: api.NoTeam}, {Team: "%"}, {Rule: "' OR ''='"}, {State: api.DenialResolved}, {Author: "\x00"}},
	} {
		for _, filter := range filters {
			list, err := db.Denials(ctx, filter, 10)
			var ids []string
			for _, d := range list.Denials {
				ids = append(ids, d.ID)
			}
			if err != nil || fmt.Sprint(ids) != want {
				t.Errorf("%+v gives %v, %v; want %s", filter, ids, err, want)
			}
		}
	}
	if d, err := db.Denial(ctx, "text-old"); err != nil || d.ID != "old" {
		t.Errorf("by the id in a refusal: %+v, %v", d, err)
	}
}

func TestTheOutboxBatchesAndKeepsItsOrder(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	enqueue := func(id, batch string) {
		check(t, db.Update(ctx, func(tx *store.Tx) error {
			return errors.Join(tx.PutRecord(ctx, record(id, "shop", now)), tx.Enqueue(ctx, store.Delivery{Lane: "chat", Batch: batch, Due: now}, id, now))
		}))
	}
	enqueue("a", "refused")
	enqueue("b", "refused")
	first, err := db.NextDelivery(ctx, "chat", now)
	check(t, err)
	if records, err := db.RecordsIn(ctx, first.ID, ""); err != nil || len(records) != 2 {
		t.Errorf("the first delivery holds %+v, %v", records, err)
	}

	first.Attempts, first.Due = 1, now.Add(time.Minute)
	check(t, db.Update(ctx, func(tx *store.Tx) error { return tx.Reschedule(ctx, first) }))
	enqueue("a", "resolved")
	lanes, err := db.OutboxLanes(ctx, now)
	if _, next := db.NextDelivery(ctx, "chat", now); err != nil || len(lanes) > 0 || !errors.Is(next, store.ErrNotFound) {
		t.Errorf("later news may overtake a failed delivery: %v, %v, %v", lanes, err, next)
	}
	if again, err := db.NextDelivery(ctx, "chat", first.Due); err != nil || again.ID != first.ID {
		t.Errorf("after its wait: %+v, %v", again, err)
	}
}

func TestAnEventIsStoredOnceForEachCluster(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), storetest.Open(t)
	var taken []string
	for _, cluster := range []string{"eu", "eu", "us"} {
		check(t, db.Update(ctx, func(tx *store.Tx) error {
			check(t, tx.AddEvent(ctx, cluster, api.Event{ID: "same"}, time.Now()))
			event, err := tx.NextEvent(ctx, &store.EventTurn{}, time.Now())
			if errors.Is(err, store.ErrNotFound) {
				return nil
			}
			taken = append(taken, event.Cluster)
			return errors.Join(err, tx.FinishEvent(ctx, event))
		}))
	}
	if !slices.Equal(taken, []string{"eu", "us"}) {
		t.Errorf("took %v", taken)
	}
}
