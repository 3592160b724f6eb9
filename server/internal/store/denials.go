package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

// TopicDenials changes when a denial needs looking into.
const TopicDenials Topic = "denials"

// UpdateDenials is [Store.Update] under the lock that any change to records or the outbox needs.
// Every other such change waits for it, so give it only a bounded piece of work.
func (s *Store) UpdateDenials(ctx context.Context, change func(tx *Tx) error) error {
	return s.Update(ctx, func(tx *Tx) error {
		if err := tx.Lock(ctx, "denials"); err != nil {
			return err
		}
		return change(tx)
	})
}

const tagged = `id IN (SELECT denial FROM denial_tags WHERE name = $1 AND value = $2)`

func first(records []Record, err error) (Record, error) {
	if err != nil || len(records) == 0 {
		return Record{}, cmp.Or(err, ErrNotFound)
	}
	return records[0], nil
}

// Record returns the record with that id, and all of its sightings.
func (q Queries) Record(ctx context.Context, id string) (Record, error) {
	return first(q.records(ctx, `id = $1`, id))
}

// RecordsTagged returns the records that have a tag, oldest first, with all of their sightings.
func (q Queries) RecordsTagged(ctx context.Context, tag Tag) ([]Record, error) {
	return q.records(ctx, tagged+` ORDER BY opened, id`, tag.name, indexed(tag.value))
}

// CountTagged counts the records that have a tag.
func (q Queries) CountTagged(ctx context.Context, tag Tag) (int, error) {
	return selectOne(ctx, q, only[int], `SELECT COUNT(DISTINCT denial) FROM denial_tags WHERE name = $1 AND value = $2`, tag.name, indexed(tag.value))
}

// batchRecords is how many records are read, and perhaps written, between two looks at the clock.
const batchRecords = 100

// SightedWith returns a batch of the records in which a sighting has a tag, with those sightings. It starts
// after a cursor, or for "" at the beginning, and gives the cursor of the next batch, or "" after the last.
func (q Queries) SightedWith(ctx context.Context, tag Tag, after string) (records []Record, next string, err error) {
	err = q.snapshot(ctx, func(q Queries) error {
		ids, err := selectAll(ctx, q, only[string], `SELECT denial FROM denial_tags WHERE name = $1 AND value = $2 AND denial > $3 ORDER BY denial LIMIT $4`,
			tag.name, indexed(tag.value), after, batchRecords)
		if err != nil || len(ids) == 0 {
			return err
		}
		last := ids[len(ids)-1]
		if len(ids) == batchRecords {
			next = last
		}
		// The subquery is a look-up by key whatever the planner believes about the tables, which a join is not.
		rows, err := selectAll(ctx, q, func(s *sightingRow) []any { return []any{&s.denial, &s.place, &s.body, timeColumn{&s.lastAudit}} },
			`SELECT denial, place, (SELECT body FROM sightings s WHERE s.denial = t.denial AND s.place = t.place),
				(SELECT (SELECT started FROM cluster_audits a WHERE a.cluster = s.cluster) FROM sightings s WHERE s.denial = t.denial AND s.place = t.place)
			FROM denial_tags t WHERE name = $1 AND value = $2 AND denial > $3 AND denial <= $4`, tag.name, indexed(tag.value), after, last)
		if err != nil {
			return err
		}
		records, err = q.recordsAround(ctx, rows, time.Time{})
		return err
	})
	return records, next, err
}

// RecordsNear returns, oldest first, those of an object's records that may hold a new sighting already, with the sightings
// that may: those of its cluster and its hub and, for a refused apply, those that await their other half.
// It leaves out the records that were resolved before the sighting.
func (tx *Tx) RecordsNear(ctx context.Context, object bundles.ObjectRef, seen api.Sighting) ([]Record, error) {
	name := indexed(object.String())
	rows, err := tx.sightingsIn(ctx, name, seen.Cluster)
	if err == nil && seen.Kind == api.SightingApply {
		var others []sightingRow
		others, err = tx.sightingRows(ctx, `sightings s WHERE object = $1 AND pairable AND cluster <> $2 AND cluster <> $3`, name, indexed(seen.Cluster), indexed(seen.UnitCluster()))
		rows = append(rows, others...)
	}
	if err == nil && seen.UnitCluster() != seen.Cluster {
		var inHub []sightingRow
		inHub, err = tx.sightingsIn(ctx, name, seen.Hub)
		rows = append(rows, inHub...)
	}
	if err != nil {
		return nil, err
	}
	return tx.recordsAround(ctx, rows, seen.LastSeen)
}

func (q Queries) sightingsIn(ctx context.Context, object, cluster string) ([]sightingRow, error) {
	return q.sightingRows(ctx, `sightings s WHERE object = $1 AND cluster = $2`, object, indexed(cluster))
}

// causeKey is the same for two records of one object that are one denial.
func causeKey(d api.Denial) string {
	a := d.Attribution
	key := fmt.Sprintln(d.DeniedBy, d.Severity, a.Cause, a.Repository, a.Writer)
	switch {
	case a.Commit != nil:
		key += a.Commit.ID
	case a.Release != nil:
		key += a.Release.Revision // A promotion gives the same content another name.
	}
	return fmt.Sprintf("%.16x", sha256.Sum256([]byte(key)))
}

// SameDenial returns the object's oldest other record of the same cause that is open or has had
// news since a time, with its sightings in the cluster of the denial's first.
func (tx *Tx) SameDenial(ctx context.Context, d api.Denial, since time.Time) (Record, error) {
	object := indexed(d.Object.String())
	records, err := tx.bareRecords(ctx, `object = $1 AND cause_key = $2 AND id <> $3 AND (state = 'open' OR last_news >= $4) ORDER BY opened, id LIMIT 1`,
		object, causeKey(d), d.ID, since)
	if err != nil || len(records) == 0 {
		return first(records, err)
	}
	rows, err := tx.sightingsIn(ctx, object, d.Sightings[0].Cluster)
	if err != nil {
		return Record{}, err
	}
	return first(records, tx.attachSome(ctx, records, rows))
}

// ReportedBefore reports whether the object has another record of a rule that is open or has had news since a time.
func (q Queries) ReportedBefore(ctx context.Context, d api.Denial, rule string, since time.Time) (bool, error) {
	return selectOne(ctx, q, only[bool], `SELECT EXISTS (SELECT 1 FROM denials WHERE object = $1 AND id <> $2 AND (state = 'open' OR last_news >= $3)
		AND (SELECT 1 FROM denial_facets WHERE denial = id AND name = 'rule' AND value = $4) = 1)`, indexed(d.Object.String()), d.ID, since, indexed(rule))
}

// PutAudit records that a cluster's audit, begun at a time, has found again each of its sightings that [api.Sighting.Recurs].
func (tx *Tx) PutAudit(ctx context.Context, cluster string, started time.Time) error {
	_, err := tx.exec(ctx, `INSERT INTO cluster_audits (cluster, started) VALUES ($1, $2)
		ON CONFLICT (cluster) DO UPDATE SET started = $2 WHERE cluster_audits.started < $2`, indexed(cluster), started)
	return err
}

// RecordLanes lists the lanes in which a record is due. It steps from lane to lane in the index, and not from record to record.
func (q Queries) RecordLanes(ctx context.Context, now time.Time) ([]string, error) {
	return selectAll(ctx, q, only[string], `WITH RECURSIVE lanes (name) AS (
			SELECT MIN(lane) FROM denials WHERE due > 0
			UNION ALL SELECT (SELECT MIN(lane) FROM denials WHERE due > 0 AND lane > name) FROM lanes WHERE name IS NOT NULL)
		SELECT name FROM lanes WHERE (SELECT 1 FROM denials WHERE lane = name AND due > 0 AND due <= $1 LIMIT 1) = 1`, now)
}

// SearchTurn remembers, for one lane, the cluster that was served last at each urgency. The zero value starts at the first.
type SearchTurn [urgencies]string

// DueRecords returns a batch of a lane's records that are due, and says whether more may be. Refusals go
// first. While there is more than a batch, causes go before outcomes, and the clusters take turns.
func (q Queries) DueRecords(ctx context.Context, lane string, now time.Time, limit int, turn *SearchTurn) (due []Record, more bool, err error) {
	err = q.snapshot(ctx, func(q Queries) error {
		for urgency, last := range *turn {
			for _, side := range []string{">", "<="} {
				found, err := q.bareRecords(ctx, `lane = $1 AND urgency = $2 AND first_cluster `+side+` $3 AND due > 0 AND due <= $4 ORDER BY first_cluster, due LIMIT $5`,
					lane, urgency, last, now, limit-len(due))
				if err != nil {
					return err
				}
				due = append(due, found...)
			}
		}
		light := lightBatch(due)
		more, due = len(light) < len(due) || len(due) == limit, light
		if err := q.attachAll(ctx, due, allSightings); err != nil || !more {
			slices.SortFunc(due, func(a, b Record) int { return cmp.Or(urgencyOf(a.Denial)/2-urgencyOf(b.Denial)/2, OldestFirst(a, b)) })
			return err
		}
		last := due[len(due)-1]
		turn[urgencyOf(last.Denial)], err = selectOne(ctx, q, only[string], `SELECT first_cluster FROM denials WHERE id = $1`, last.ID)
		return err
	})
	return due, more, err
}

// PruneDenials removes a batch of the resolved records of which nothing was heard since a time, and says whether more
// may be left. After the last it removes the states of units, the holds, the expiries and the deliveries that are as old.
func (tx *Tx) PruneDenials(ctx context.Context, before time.Time) (more bool, err error) {
	old, err := tx.bareRecords(ctx, `state = 'resolved' AND last_news < $1 LIMIT $2`, before, batchRecords)
	if err != nil {
		return false, err
	}
	for _, r := range lightBatch(old) {
		if err := tx.DeleteRecord(ctx, r.ID); err != nil {
			return false, err
		}
	}
	if len(old) > 0 {
		return true, nil
	}
	if _, err := tx.exec(ctx, `DELETE FROM units WHERE updated < $1`, before); err != nil {
		return false, err
	}
	if _, err := tx.exec(ctx, `DELETE FROM events WHERE set_aside > 0 AND set_aside < $1`, before); err != nil {
		return false, err
	}
	if err := tx.pruneHolds(ctx, before); err != nil {
		return false, err
	}
	if err := tx.pruneExpiries(ctx, before); err != nil {
		return false, err
	}
	return false, tx.pruneDeliveries(ctx, before)
}

// Denial returns one denial in full, by its own id or, failing that, the newest with that id in a refusal.
// Capitals, and the spaces and punctuation that are copied along with an id, make no difference.
func (q Queries) Denial(ctx context.Context, id string) (denial api.Denial, err error) {
	if words := searchWords(id); len(words) == 1 {
		id = words[0]
	}
	err = q.snapshot(ctx, func(q Queries) error {
		r, err := q.Record(ctx, id)
		if errors.Is(err, ErrNotFound) {
			r, err = first(q.records(ctx, tagged+` ORDER BY opened DESC, id LIMIT 1`, "refusal", indexed(id)))
		}
		if err != nil {
			return err
		}
		denial = r.Denial
		if denial.Timeline, err = q.Timeline(ctx, r.ID); err != nil {
			return err
		}
		denial.Undelivered, err = selectAll(ctx, q, func(d *api.Delivery) []any {
			return []any{&d.ID, &d.Target, &d.Attempts, timeColumn{&d.Next}, &d.Error, timeColumn{&d.SetAside}}
		}, `SELECT id, target, attempts, due, error, set_aside FROM outbox JOIN outbox_denials ON delivery = id WHERE denial = $1 AND delivered = 0 ORDER BY serial`, r.ID)
		return err
	})
	return denial, err
}
