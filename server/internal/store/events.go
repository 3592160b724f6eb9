package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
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

// StoredEvent is an event that has not been acted on to its end, and who sent it.
type StoredEvent struct {
	Cluster  string
	Serial   int64
	Progress EventProgress
	// Attempts counts the failures since it last made progress.
	Attempts int
	body     string
}

// EventProgress says how far a large event has been taken.
type EventProgress struct {
	// Filed counts the event's own findings that are on record.
	Filed int `json:"filed,omitempty"`
	// After is a cursor of [Queries.SightedWith], in the open records for which the event is evidence.
	After string `json:"after,omitempty"`
}

// Decode gives the event itself.
func (e StoredEvent) Decode() (event api.Event, err error) {
	if err := json.Unmarshal([]byte(e.body), &event); err != nil {
		return event, fmt.Errorf("read the stored event: %w", err)
	}
	return event, nil
}

// EventTurn remembers whose event was taken last. The zero value starts at the first cluster.
type EventTurn struct {
	last [2]string // In the round of all events, and in the round of those that are not audits.
	turn int
}

// NextEvent returns the oldest pending event of the cluster whose turn it is, and passes the turn on. A cluster whose
// oldest event waits for another attempt is passed over. Every other turn is kept for clusters whose oldest event is
// no page of an audit, so that a refusal does not wait for a whole fleet's audits.
func (q Queries) NextEvent(ctx context.Context, turn *EventTurn, now time.Time) (StoredEvent, error) {
	for range turn.last {
		turn.turn = (turn.turn + 1) % len(turn.last)
		kind := [...]string{``, `AND audit = ''`}[turn.turn]
		for _, side := range []string{">", "<="} {
			e, err := selectOne(ctx, q, func(e *StoredEvent) []any {
				return []any{&e.Serial, &e.Cluster, jsonColumn{&e.Progress}, &e.Attempts, &e.body}
			}, `SELECT serial, cluster, progress, attempts, body FROM events e WHERE pending `+kind+` AND cluster `+side+` $1 AND due <= $2
				AND serial = (SELECT MIN(serial) FROM events oldest WHERE pending AND oldest.cluster = e.cluster) ORDER BY cluster, serial LIMIT 1`,
				turn.last[turn.turn], now)
			if !errors.Is(err, ErrNotFound) {
				turn.last[turn.turn] = e.Cluster
				return e, err
			}
		}
	}
	return StoredEvent{}, ErrNotFound
}

// PauseEvent stores how far an event has been taken.
func (tx *Tx) PauseEvent(ctx context.Context, e StoredEvent) error {
	_, err := tx.exec(ctx, `UPDATE events SET progress = $2, attempts = 0, error = '' WHERE serial = $1`, e.Serial, jsonColumn{e.Progress})
	return err
}

// PostponeEvent counts a failure against an event. It and its cluster's later events wait until a time.
func (tx *Tx) PostponeEvent(ctx context.Context, e StoredEvent, reason string, due time.Time) error {
	_, err := tx.exec(ctx, `UPDATE events SET attempts = attempts + 1, error = $2, due = $3 WHERE serial = $1 AND pending`, e.Serial, reason, due)
	return err
}

// SetEventAside counts a failure against an event, and makes it a dead letter so that its cluster's later events go on.
func (tx *Tx) SetEventAside(ctx context.Context, e StoredEvent, reason string, now time.Time) error {
	_, err := tx.exec(ctx, `UPDATE events SET attempts = attempts + 1, error = $2, set_aside = $3, pending = FALSE WHERE serial = $1 AND pending`, e.Serial, reason, now)
	return err
}

// FinishEvent marks an event as acted on, and drops its body. An audit's pages stay until [Tx.FinishAudit].
func (tx *Tx) FinishEvent(ctx context.Context, e StoredEvent) error {
	_, err := tx.exec(ctx, `UPDATE events SET pending = FALSE, body = CASE WHEN audit = '' THEN '' ELSE body END WHERE serial = $1`, e.Serial)
	return err
}

// FinishAudit drops the bodies of an audit's pages that have been acted on.
func (tx *Tx) FinishAudit(ctx context.Context, cluster, run string) error {
	_, err := tx.exec(ctx, `UPDATE events SET body = '', audit = '' WHERE cluster = $1 AND audit = $2 AND audit <> '' AND NOT pending AND set_aside = 0`, cluster, run)
	return err
}

// AuditPages returns the pages of an audit that have arrived and were not set aside.
func (q Queries) AuditPages(ctx context.Context, cluster, run string) ([]api.Event, error) {
	return selectAll(ctx, q, func(e *api.Event) []any { return []any{jsonColumn{e}} },
		`SELECT body FROM events WHERE cluster = $1 AND audit = $2 AND audit <> '' AND set_aside = 0`, cluster, run)
}

// PruneEvents forgets a batch of the events that came before a time and have been acted on, and says whether more may be left.
func (tx *Tx) PruneEvents(ctx context.Context, before time.Time) (more bool, err error) {
	const batch = 2000
	pruned, err := tx.exec(ctx, `DELETE FROM events WHERE serial IN (
		SELECT serial FROM events WHERE received < $1 AND NOT pending AND set_aside = 0 ORDER BY serial LIMIT $2)`, before, batch)
	return pruned == batch, err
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
