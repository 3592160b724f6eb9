package store

import (
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
)

// The pinned databases of test/compat cover records that hold their sightings in their body.
func TestRaisingTheIndexVersionKeepsSightingsAndTimelines(t *testing.T) {
	t.Parallel()
	ctx, now := t.Context(), time.Now()
	db, err := OpenSQLite(ctx, t.TempDir())
	releasetest.Check(t, err)
	defer db.Close()
	r := Record{Denial: api.Denial{ID: "a", State: api.DenialOpen, Opened: now, Sightings: []api.Sighting{{Cluster: "eu"}, {Cluster: "us"}}}}
	r.Note(now, api.TimelineSeen, "eu", "Refused.")
	releasetest.Check(t, db.UpdateDenials(ctx, func(tx *Tx) error {
		if err := tx.PutRecord(ctx, r); err != nil {
			return err
		}
		_, err := tx.exec(ctx, `UPDATE denials SET index_version = index_version - 1`)
		return err
	}))

	releasetest.Check(t, db.reindex(ctx))
	d, err := db.Denial(ctx, "a")
	if err != nil || len(d.Sightings) != 2 || len(d.Timeline) != 1 {
		t.Errorf("got %+v, %v", d, err)
	}
	if list, err := db.Denials(ctx, api.DenialFilter{Cluster: "us"}, 10); err != nil || list.Total != 1 {
		t.Errorf("the list of its second cluster is %+v, %v", list, err)
	}
}
