package store

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
)

// Record is a denial, and the work that it waits for.
//
// It is read without its timeline, so Timeline holds only the entries that are to be added. Some reads
// give only the sightings that concern the caller, and the gravest of the rest. That is enough to tell
// the denial's standing and whether it is over, at a cost that does not grow with the number of clusters.
// Sightings may be changed and appended, but never removed or reordered.
type Record struct {
	api.Denial
	// Due is when to look for its cause or its outcome. It is zero if neither is wanted.
	Due      time.Time
	Attempts int
	// Lane groups the records that are looked into one at a time.
	Lane string
	// Told is what its channels last heard it to be: pending, a severity, or resolved.
	Told string

	// stored is what was read, so that only what differs is written. It is nil for a new record.
	stored *storedRecord
}

// recordRow is the part of a row of denials from which the other columns follow.
type recordRow struct {
	body, lane, told           string
	due                        int64
	attempts, sightings, notes int
}

type storedRecord struct {
	recordRow
	lastSeen impliedTime
	loaded   []sightingRow // In the order of Record.Sightings.
}

type sightingRow struct {
	denial, body string
	place        int
	lastAudit    time.Time
	lastSeen     impliedTime
}

// impliedTime is a last-seen time as it is written, and as it is shown once later audits are counted in.
type impliedTime struct{ written, shown time.Time }

// undo gives the written time, unless the caller has changed the one that it was shown.
func (t impliedTime) undo(present time.Time) time.Time {
	if present.Equal(t.shown) {
		return t.written
	}
	return present
}

// idsAtOnce keeps a statement well within the number of parameters that both databases take.
const idsAtOnce = 200

const selectSightings = `SELECT s.denial, s.place, s.body, (SELECT started FROM cluster_audits a WHERE a.cluster = s.cluster) FROM `

func (q Queries) sightingRows(ctx context.Context, from string, args ...any) ([]sightingRow, error) {
	return selectAll(ctx, q, func(s *sightingRow) []any { return []any{&s.denial, &s.place, &s.body, timeColumn{&s.lastAudit}} }, selectSightings+from, args...)
}

// bareRecords reads records without their sightings.
func (q Queries) bareRecords(ctx context.Context, where string, args ...any) ([]Record, error) {
	records, err := selectAll(ctx, q, func(r *Record) []any {
		s := &storedRecord{}
		r.stored = s
		return []any{&r.ID, &s.body, &s.due, &s.attempts, &s.lane, &s.told, &s.sightings, &s.notes}
	}, `SELECT id, record, due, attempts, lane, told, sightings, notes FROM denials WHERE `+where, args...)
	for i := range records {
		r := &records[i]
		if err := json.Unmarshal([]byte(r.stored.body), &r.Denial); err != nil {
			return nil, fmt.Errorf("read denial %s: %w", r.ID, err)
		}
		r.Attempts, r.Lane, r.Told = r.stored.attempts, r.stored.lane, r.stored.told
		if r.stored.due != 0 {
			r.Due = time.UnixMilli(r.stored.due).UTC()
		}
		r.stored.lastSeen = impliedTime{r.LastSeen, r.LastSeen}
	}
	return records, err
}

// attach gives a bare record its sightings.
func (r *Record) attach(rows []sightingRow) error {
	slices.SortFunc(rows, func(a, b sightingRow) int { return cmp.Compare(a.place, b.place) })
	r.Sightings, r.stored.loaded = make([]api.Sighting, len(rows)), rows
	for i := range rows {
		row, s := &rows[i], &r.Sightings[i]
		if err := json.Unmarshal([]byte(row.body), s); err != nil {
			return fmt.Errorf("read a sighting of denial %s: %w", r.ID, err)
		}
		row.lastSeen.written = s.LastSeen
		if s.Recurs() && row.lastAudit.After(s.LastSeen) {
			s.LastSeen = row.lastAudit
		}
		if s.LastSeen.After(r.LastSeen) {
			r.LastSeen = s.LastSeen
		}
		row.lastSeen.shown = s.LastSeen
	}
	r.stored.lastSeen.shown = r.LastSeen
	return nil
}

// attachAll gives bare records their first sightings, up to a limit, and the gravest of the rest.
func (q Queries) attachAll(ctx context.Context, records []Record, limit int) error {
	for chunk := range slices.Chunk(records, idsAtOnce) {
		c := &conditions{}
		ids := make([]string, len(chunk))
		for i, r := range chunk {
			ids[i] = r.ID
		}
		rows, err := q.sightingRows(ctx, `sightings s WHERE denial IN (`+c.list(ids)+`) AND place < `+c.arg(limit), c.args...)
		if err != nil {
			return err
		}
		if err := q.attachSome(ctx, chunk, rows); err != nil {
			return err
		}
	}
	return nil
}

// attachSome gives each bare record those of the rows that are its own, and the gravest of its other sightings.
func (q Queries) attachSome(ctx context.Context, records []Record, rows []sightingRow) error {
	byDenial := map[string][]sightingRow{}
	for _, row := range rows {
		byDenial[row.denial] = append(byDenial[row.denial], row)
	}
	for i := range records {
		r := &records[i]
		own := byDenial[r.ID]
		if len(own) < r.stored.sightings {
			// With the limit as a parameter, PostgreSQL would plan the statement anew each time.
			gravest, err := q.sightingRows(ctx, fmt.Sprint(`sightings s WHERE denial = $1 ORDER BY weight DESC LIMIT `, len(own)+1), r.ID)
			if err != nil {
				return err
			}
			for _, other := range gravest {
				if !slices.ContainsFunc(own, func(row sightingRow) bool { return row.place == other.place }) {
					own = append(own, other)
					break
				}
			}
		}
		if err := r.attach(own); err != nil {
			return err
		}
	}
	return nil
}

const allSightings = 1 << 30

// records reads records with all of their sightings.
func (q Queries) records(ctx context.Context, where string, args ...any) (records []Record, err error) {
	err = q.snapshot(ctx, func(q Queries) error {
		if records, err = q.bareRecords(ctx, where, args...); err != nil {
			return err
		}
		return q.attachAll(ctx, records, allSightings)
	})
	return records, err
}

// recordsAround reads the records of some sightings, oldest first. It leaves out those that were resolved before a time.
func (q Queries) recordsAround(ctx context.Context, rows []sightingRow, since time.Time) ([]Record, error) {
	ids := make([]string, len(rows))
	for i, row := range rows {
		ids[i] = row.denial
	}
	slices.Sort(ids)
	var records []Record
	for chunk := range slices.Chunk(slices.Compact(ids), idsAtOnce) {
		c := &conditions{}
		found, err := q.bareRecords(ctx, `id IN (`+c.list(chunk)+`) AND (state = 'open' OR last_news >= `+c.arg(since)+`)`, c.args...)
		if err != nil {
			return nil, err
		}
		records = append(records, found...)
	}
	slices.SortFunc(records, OldestFirst)
	return records, q.attachSome(ctx, records, rows)
}

// OldestFirst orders records by when they were opened.
func OldestFirst(a, b Record) int {
	return cmp.Or(cmp.Compare(a.Opened.UnixMilli(), b.Opened.UnixMilli()), cmp.Compare(a.ID, b.ID))
}

// maxSightingsAtOnce bounds a batch of records that are read with all of their sightings.
const maxSightingsAtOnce = 2000

// lightBatch cuts bare records short where their sightings grow too many. The first always stays.
func lightBatch(records []Record) []Record {
	sightings := 0
	for i, r := range records {
		if sightings += r.stored.sightings; sightings > maxSightingsAtOnce && i > 0 {
			return records[:i]
		}
	}
	return records
}
