package store

import (
	"context"
	"time"

	"github.com/remit/remit/internal/api"
)

// TopicEvents changes when an agent's event is stored.
const TopicEvents Topic = "events"

// EventsSince counts the events that a cluster has had stored since a time.
func (q Queries) EventsSince(ctx context.Context, cluster string, since time.Time) (int, error) {
	return selectOne(ctx, q, only[int], `SELECT COUNT(*) FROM events WHERE cluster = $1 AND received >= $2`, cluster, since)
}

// AddEvent stores an event, unless the cluster has sent its id before.
func (tx *Tx) AddEvent(ctx context.Context, cluster string, event api.Event, now time.Time) error {
	audit := ""
	if event.Audit != nil {
		audit = event.Audit.Run
	}
	added, err := tx.exec(ctx, `INSERT INTO events (cluster, id, received, pending, audit, body) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (cluster, id) DO NOTHING`, cluster, event.ID, now, true, audit, jsonColumn{event})
	if err != nil || added == 0 {
		return err
	}
	return tx.notify(ctx, TopicEvents)
}

// StoredEvent is an event and who sent it.
type StoredEvent struct {
	api.Event
	Cluster string
	serial  int64
}

// NextEvent returns the oldest event that has not been acted on.
func (q Queries) NextEvent(ctx context.Context) (StoredEvent, error) {
	return selectOne(ctx, q, func(e *StoredEvent) []any { return []any{&e.serial, &e.Cluster, jsonColumn{&e.Event}} },
		`SELECT serial, cluster, body FROM events WHERE pending ORDER BY serial LIMIT 1`)
}

// FinishEvent marks an event as acted on, and drops its body. An audit's pages stay until its last one.
func (tx *Tx) FinishEvent(ctx context.Context, e StoredEvent) error {
	if _, err := tx.exec(ctx, `UPDATE events SET pending = $2, body = CASE WHEN audit = '' THEN '' ELSE body END WHERE serial = $1`, e.serial, false); err != nil {
		return err
	}
	if e.Audit == nil || e.Audit.Summary == nil {
		return nil
	}
	_, err := tx.exec(ctx, `UPDATE events SET body = '', audit = '' WHERE cluster = $1 AND audit = $2 AND audit <> '' AND NOT pending`, e.Cluster, e.Audit.Run)
	return err
}

// AuditPages returns the pages of an audit that have arrived.
func (q Queries) AuditPages(ctx context.Context, cluster, run string) ([]api.Event, error) {
	return selectAll(ctx, q, func(e *api.Event) []any { return []any{jsonColumn{e}} },
		`SELECT body FROM events WHERE cluster = $1 AND audit = $2 AND audit <> '' ORDER BY serial`, cluster, run)
}

// PruneEvents forgets the events that came before a time and have been acted on.
func (tx *Tx) PruneEvents(ctx context.Context, before time.Time) error {
	_, err := tx.exec(ctx, `DELETE FROM events WHERE received < $1 AND NOT pending`, before)
	return err
}

// UnitEvent returns the last word on a unit.
func (q Queries) UnitEvent(ctx context.Context, cluster string, unit api.Unit) (api.Event, error) {
	return selectOne(ctx, q, func(e *api.Event) []any { return []any{jsonColumn{e}} },
		`SELECT body FROM units WHERE cluster = $1 AND unit = $2`, cluster, indexed(unit.String()))
}

// PutUnitEvent makes an event the last word on its unit. It reports false if there is a later one.
func (tx *Tx) PutUnitEvent(ctx context.Context, cluster string, event api.Event) (bool, error) {
	changed, err := tx.exec(ctx, `INSERT INTO units (cluster, unit, updated, body) VALUES ($1, $2, $3, $4)
		ON CONFLICT (cluster, unit) DO UPDATE SET updated = $3, body = $4 WHERE units.updated <= $3`,
		cluster, indexed(event.Unit.Unit.String()), event.Time, jsonColumn{event})
	return changed > 0, err
}
