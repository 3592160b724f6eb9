package store_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
)

func TestClustersTakeTurnsAtIntakeAndRefusalsPassAudits(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	var taken []string
	check(t, db.Update(ctx, func(tx *store.Tx) error {
		for _, id := range strings.Fields("a:audit1 a:audit2 a:refusal b:audit c:audit d:audit y:failing y:refusal z:refusal1 z:refusal2") {
			event := api.Event{ID: id}
			if strings.Contains(id, "audit") {
				event.Audit = &api.AuditEvent{Run: id}
			}
			check(t, tx.AddEvent(ctx, id[:1], event, now))
		}
		var turn store.EventTurn
		for {
			stored, err := tx.NextEvent(ctx, &turn, now)
			if err != nil {
				return nil
			}
			event, err := stored.Decode()
			check(t, err)
			if taken = append(taken, event.ID); event.ID == "y:failing" {
				check(t, tx.PostponeEvent(ctx, stored, "it failed", now.Add(time.Second)))
			} else {
				check(t, tx.FinishEvent(ctx, stored))
			}
		}
	}))
	const want = "y:failing a:audit1 z:refusal1 b:audit z:refusal2 c:audit d:audit a:audit2 a:refusal"
	if got := strings.Join(taken, " "); got != want {
		t.Errorf("took %s, want %s", got, want)
	}
}

func TestClustersTakeTurnsAtTheSearchAndCausesGoFirst(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	check(t, db.Update(ctx, func(tx *store.Tx) error {
		for i, id := range strings.Fields("ended1 ended2 a1 a2 a3 a4 a5 b1") {
			r := record(id, "shop", now)
			if r.Due, r.Sightings[0].Cluster = now.Add(time.Duration(i-100)*time.Second), id[:1]; id[0] != 'e' {
				r.Attribution.Cause = api.CausePending
			}
			check(t, tx.PutRecord(ctx, r))
		}
		return nil
	}))
	var turn store.SearchTurn
	for _, want := range []string{"a1 a2 ", "b1 a1 "} {
		due, more, err := db.DueRecords(ctx, "", now, 2, &turn)
		got := ""
		for _, r := range due {
			got += r.ID + " "
		}
		if got != want || !more || err != nil {
			t.Errorf("got %s, %v, %v; want %s", got, more, err, want)
		}
	}
}

// The counts and the index that lists are served from must agree with the records after any run of changes.
func TestListsAgreeWithTheRecordsAfterRandomChanges(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(values ...string) string { return values[random.IntN(len(values))] }
	sighting := func() api.Sighting {
		return api.Sighting{Cluster: pick("eu", "us", "ap"), Violations: []api.Violation{{Rule: pick("r1", "r2")}}}
	}
	model := map[string]api.Denial{}
	for range 40 {
		check(t, db.UpdateDenials(ctx, func(tx *store.Tx) error {
			for range 8 {
				id := fmt.Sprint("d", 10+random.IntN(25))
				r, err := tx.Record(ctx, id)
				if err != nil {
					r = record(id, "shop", now.Add(-time.Duration(random.IntN(10))*time.Minute))
				}
				switch random.IntN(6) {
				case 0:
					delete(model, id)
					check(t, tx.DeleteRecord(ctx, id))
					continue
				case 1:
					r.State, r.Severity = api.DenialState(pick("open", "resolved")), api.Severity(pick("refused", "warning"))
				case 2:
					r.Teams, r.Attribution.Cause = []string{pick("shop", "search", "Search", "db")}, api.Cause(pick("pending", "unknown"))
				case 3:
					r.Sightings = append(r.Sightings, sighting())
				default:
					r.Sightings[random.IntN(len(r.Sightings))] = sighting()
				}
				model[id] = r.Denial
				check(t, tx.PutRecord(ctx, r))
			}
			return nil
		}))
		for range 10 {
			filter := api.DenialFilter{
				State: api.DenialState(pick("", "open", "resolved")), Severity: api.Severity(pick("", "", "warning")), Cause: api.Cause(pick("", "", "unknown")),
				Team: pick("", "", "SHOP", "search"), Cluster: pick("", "eu"), Offset: random.IntN(2),
			}
			if filter.Cluster != "" {
				filter.Rule = pick("", "r1")
			}
			if random.IntN(4) == 0 {
				filter.Since = now.Add(-5 * time.Minute)
			}
			list, err := db.Denials(ctx, filter, 3)
			check(t, err)
			var got []string
			for _, d := range list.Denials {
				got = append(got, d.ID)
			}
			all := matching(model, filter)
			want := all[min(filter.Offset, len(all)):min(filter.Offset+3, len(all))]
			if list.Total != len(all) || !slices.Equal(got, want) {
				t.Fatalf("%+v gives %v of %d, want %v of %d", filter, got, list.Total, want, len(all))
			}
		}
	}
}

func matching(denials map[string]api.Denial, f api.DenialFilter) (ids []string) {
	is := func(has, wanted string) bool { return wanted == "" || strings.EqualFold(has, wanted) }
	for id, d := range denials {
		sighted := slices.ContainsFunc(d.Sightings, func(s api.Sighting) bool {
			return is(s.Cluster, f.Cluster) && (f.Rule == "" || len(s.Violations) > 0 && s.Violations[0].Rule == f.Rule)
		})
		if sighted && is(string(d.State), string(f.State)) && is(string(d.Severity), string(f.Severity)) &&
			is(string(d.Attribution.Cause), string(f.Cause)) && is(d.Teams[0], f.Team) && !d.Opened.Before(f.Since) {
			ids = append(ids, id)
		}
	}
	slices.Sort(ids)
	slices.SortStableFunc(ids, func(a, b string) int { return denials[b].Opened.Compare(denials[a].Opened) })
	return ids
}

func TestALongTimelineKeepsItsEnds(t *testing.T) {
	t.Parallel()
	ctx, db, now := t.Context(), storetest.Open(t), time.Now()
	check(t, db.UpdateDenials(ctx, func(tx *store.Tx) error {
		check(t, tx.PutRecord(ctx, record("a", "shop", now)))
		for i := range 2 * (api.MaxTimeline + 10) {
			r, err := tx.Record(ctx, "a")
			check(t, err)
			r.Note(now.Add(time.Duration(i/2)*time.Second), api.TimelineSeen, "", fmt.Sprint(i/2))
			check(t, tx.PutRecord(ctx, r))
		}
		return nil
	}))
	entries, err := db.Timeline(ctx, "a")
	if err != nil || len(entries) != api.MaxTimeline || entries[1].Text != "1" || entries[api.MaxTimeline-1].Text != "209" {
		t.Errorf("got %+v, %v", entries, err)
	}
}
