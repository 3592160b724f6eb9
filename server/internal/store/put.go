package store

import (
	"context"
	"encoding/json"
	"time"

	"github.com/remit/remit/internal/api"
)

// PutRecord stores a new record, or what has changed in one that this transaction read. It writes nothing if nothing has.
func (tx *Tx) PutRecord(ctx context.Context, r Record) error {
	isNew := r.stored == nil
	if isNew {
		r.stored = &storedRecord{}
	}
	row, err := rowOf(r)
	if err != nil {
		return err
	}
	if row != r.stored.recordRow {
		if err := tx.putRow(ctx, r, row, isNew); err != nil {
			return err
		}
	}
	change := indexChange{record: r}
	if err := tx.putSightings(ctx, r, &change); err != nil {
		return err
	}
	if row.body != r.stored.body {
		if err := change.addRecord(r.stored.body); err != nil {
			return err
		}
	}
	if err := tx.index(ctx, change); err != nil {
		return err
	}
	if err := tx.addNotes(ctx, r); err != nil || r.Due.IsZero() || row == r.stored.recordRow {
		return err
	}
	return tx.notify(ctx, TopicDenials)
}

func rowOf(r Record) (recordRow, error) {
	row := recordRow{
		lane: r.Lane, told: r.Told, attempts: r.Attempts, notes: r.stored.notes + len(r.Timeline),
		sightings: r.stored.sightings + len(r.Sightings) - len(r.stored.loaded),
	}
	if !r.Due.IsZero() {
		row.due = r.Due.UnixMilli()
	}
	d := r.Denial
	d.Sightings, d.Timeline = nil, nil
	var err error
	row.body, err = encodeChanged(&d, &d.LastSeen, r.stored.lastSeen, r.stored.body)
	return row, err
}

func encode[T any](value T) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

// encodeChanged gives the stored text if a value differs from it only by the last-seen time that audits imply.
func encodeChanged[T any](value *T, lastSeen *time.Time, implied impliedTime, stored string) (string, error) {
	present := *lastSeen
	*lastSeen = implied.undo(present)
	text, err := encode(value)
	if err != nil || text == stored || lastSeen.Equal(present) {
		return text, err
	}
	*lastSeen = present
	return encode(value)
}

// urgencyOf ranks a record's search, from 0: refusals go before warnings, and causes before outcomes.
func urgencyOf(d api.Denial) (urgency int) {
	if d.Severity != api.SeverityRefused {
		urgency += 2
	}
	if d.Attribution.Cause != api.CausePending {
		urgency++
	}
	return urgency
}

const urgencies = 4

func (tx *Tx) putRow(ctx context.Context, r Record, row recordRow, isNew bool) error {
	var resolved time.Time
	if r.Resolution != nil {
		resolved = r.Resolution.Time
	}
	lastNews := r.LastSeen
	if resolved.After(lastNews) {
		lastNews = resolved
	}
	args := []any{
		r.ID, r.State, r.Severity, r.Attribution.Cause, r.Opened, lastNews, resolved, row.body, row.due, row.attempts, row.lane, row.told,
		row.sightings, row.notes, causeKey(r.Denial), urgencyOf(r.Denial),
	}
	const update = `UPDATE denials SET state = $2, severity = $3, cause = $4, opened = $5, last_news = $6, resolved = $7, record = $8, due = $9,
		attempts = $10, lane = $11, told = $12, sightings = $13, notes = $14, cause_key = $15, urgency = $16`
	if !isNew {
		_, err := tx.exec(ctx, update+` WHERE id = $1`, args...)
		return err
	}
	firstCluster := ""
	if len(r.Sightings) > 0 {
		firstCluster = r.Sightings[0].Cluster
	}
	args = append(args, indexed(r.Object.String()), indexed(firstCluster), indexVersion)
	added, err := tx.exec(ctx, `INSERT INTO denials (id, state, severity, cause, opened, last_news, resolved, record, due, attempts, lane, told,
		sightings, notes, cause_key, urgency, object, first_cluster, index_version)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19) ON CONFLICT (id) DO NOTHING`, args...)
	if err != nil || added > 0 {
		return err
	}
	// It replaces a record whole, and keeps that one's place in the outbox.
	if err := tx.dropFacets(ctx, `denial = $1`, r.ID); err != nil {
		return err
	}
	for _, table := range []string{"sightings", "denial_notes", "denial_tags"} {
		if _, err := tx.exec(ctx, `DELETE FROM `+table+` WHERE denial = $1`, r.ID); err != nil {
			return err
		}
	}
	_, err = tx.exec(ctx, update+`, object = $17, first_cluster = $18, index_version = $19 WHERE id = $1`, args...)
	return err
}

// weightOf ranks sightings as [api.Denial.Standing] does, so that the gravest one speaks for the rest.
func weightOf(s api.Sighting) int {
	switch {
	case s.Ended != nil:
		return 0
	case len(s.Gone) > 0:
		return 3
	case s.Unenforced != nil:
		return 2
	}
	return 1
}

// isPairable reports whether a sighting may be a hub's or its destination's half of a refusal that the other names differently.
func isPairable(s api.Sighting) bool {
	return s.Kind == api.SightingApply && s.Ended == nil && (s.Hub != "" || s.Unit == nil)
}

func (tx *Tx) putSightings(ctx context.Context, r Record, change *indexChange) error {
	var rows [][]any
	for i, s := range r.Sightings {
		was := sightingRow{place: r.stored.sightings + i - len(r.stored.loaded)}
		if i < len(r.stored.loaded) {
			was = r.stored.loaded[i]
		}
		body, err := encodeChanged(&s, &s.LastSeen, was.lastSeen, was.body)
		if err != nil {
			return err
		}
		if body == was.body {
			continue
		}
		rows = append(rows, []any{r.ID, was.place, indexed(r.Object.String()), indexed(s.Cluster), weightOf(s), isPairable(s), body})
		if err := change.addSighting(was, s); err != nil {
			return err
		}
	}
	return tx.insert(ctx, `sightings (denial, place, object, cluster, weight, pairable, body)`, rows,
		`ON CONFLICT (denial, place) DO UPDATE SET cluster = excluded.cluster, weight = excluded.weight, pairable = excluded.pairable, body = excluded.body`)
}

// DeleteRecord removes a record.
func (tx *Tx) DeleteRecord(ctx context.Context, id string) error {
	if err := tx.dropFacets(ctx, `denial = $1`, id); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM denials WHERE id = $1`, id)
	return err
}

// indexVersion must grow whenever [Tx.PutRecord] derives something new from a record.
const indexVersion = 2

// reindex stores again the records that an earlier version wrote. Each batch is
// a transaction of its own, so that no database is too large to be upgraded.
func (s *Store) reindex(ctx context.Context) error {
	for done := false; !done; {
		if err := s.UpdateDenials(ctx, func(tx *Tx) error {
			records, err := tx.bareRecords(ctx, `index_version < $1 LIMIT 100`, indexVersion)
			start := time.Now()
			for _, r := range records {
				if err := tx.replaceRecord(ctx, r); err != nil || time.Since(start) > time.Second {
					return err
				}
			}
			done = len(records) == 0
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// replaceRecord writes a bare record anew, with all of its sightings and its timeline.
// Before index version 2 those were in the record's body, and since then they are rows of their own.
func (tx *Tx) replaceRecord(ctx context.Context, r Record) (err error) {
	if hasOwnRows := r.stored.sightings > 0 || r.stored.notes > 0; hasOwnRows {
		if r, err = tx.Record(ctx, r.ID); err != nil {
			return err
		}
		if r.Timeline, err = tx.Timeline(ctx, r.ID); err != nil {
			return err
		}
	}
	r.stored = nil
	return tx.PutRecord(ctx, r)
}
