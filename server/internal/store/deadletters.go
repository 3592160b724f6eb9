package store

import (
	"context"
	"fmt"
	"time"

	"github.com/remit/remit/internal/api"
)

// eventLetterID is the id of an event as a dead letter. No delivery's id has a hyphen.
const eventLetterID = `'event-' || CAST(serial AS TEXT)`

// DeadLetters lists the newest of the events and deliveries that were set aside, and counts them all.
func (q Queries) DeadLetters(ctx context.Context, limit int) (list api.DeadLetterList, err error) {
	err = q.snapshot(ctx, func(q Queries) error {
		events, deliveries, err := q.CountDeadLetters(ctx)
		if err != nil {
			return err
		}
		list.Total = events + deliveries
		list.Letters, err = selectAll(ctx, q, func(l *api.DeadLetter) []any {
			return []any{&l.ID, &l.Kind, &l.Subject, timeColumn{&l.SetAside}, &l.Attempts, &l.Error}
		}, `SELECT `+eventLetterID+`, 'event', CASE WHEN audit = '' THEN 'a report from ' ELSE 'a page of an audit of ' END || cluster, set_aside, attempts, error
			FROM events WHERE set_aside > 0
			UNION ALL SELECT id, 'delivery', target, set_aside, attempts, error FROM outbox WHERE set_aside > 0 ORDER BY 4 DESC, 1 LIMIT $1`, limit)
		return err
	})
	return list, err
}

// CountDeadLetters counts the events and the deliveries that were set aside.
func (q Queries) CountDeadLetters(ctx context.Context) (events, deliveries int, err error) {
	counts, err := selectOne(ctx, q, func(c *[2]int) []any { return []any{&c[0], &c[1]} },
		`SELECT (SELECT COUNT(*) FROM events WHERE set_aside > 0), (SELECT COUNT(*) FROM outbox WHERE set_aside > 0)`)
	return counts[0], counts[1], err
}

// RetryDeadLetters queues one dead letter again, or all of them for [api.AllDeadLetters], and records who did so.
// A message about denials is worded anew, since they may have ended meanwhile.
func (tx *Tx) RetryDeadLetters(ctx context.Context, id, actor string, now time.Time) (int64, error) {
	changed, err := tx.changeDeadLetters(ctx, api.AuditEntry{Time: now, Actor: actor, Action: "dead-letter-retry", Subject: id},
		`UPDATE events SET set_aside = 0, pending = TRUE, attempts = 0, due = 0`,
		// An attempt stays counted, so that later news is not added to the message.
		`UPDATE outbox SET set_aside = 0, attempts = 1, error = '', due = set_aside, payload = CASE WHEN alone THEN payload ELSE '' END`)
	if err != nil {
		return 0, err
	}
	if err := tx.notify(ctx, TopicEvents); err != nil {
		return 0, err
	}
	return changed, tx.notify(ctx, TopicOutbox)
}

// DiscardDeadLetters drops one dead letter, or all of them for [api.AllDeadLetters], and records who did so.
func (tx *Tx) DiscardDeadLetters(ctx context.Context, id, actor string, now time.Time) (int64, error) {
	return tx.changeDeadLetters(ctx, api.AuditEntry{Time: now, Actor: actor, Action: "dead-letter-discard", Subject: id},
		`UPDATE events SET set_aside = 0, body = '', audit = ''`, `DELETE FROM outbox`)
}

// changeDeadLetters applies a statement to the events, and one to the deliveries, that the entry's subject names.
func (tx *Tx) changeDeadLetters(ctx context.Context, entry api.AuditEntry, ofEvents, ofDeliveries string) (int64, error) {
	const where = ` WHERE set_aside > 0 AND $1 IN (%s, '` + api.AllDeadLetters + `')`
	events, err := tx.exec(ctx, ofEvents+fmt.Sprintf(where, eventLetterID), entry.Subject)
	if err != nil {
		return 0, err
	}
	deliveries, err := tx.exec(ctx, ofDeliveries+fmt.Sprintf(where, "id"), entry.Subject)
	if err != nil || events+deliveries == 0 {
		return 0, err
	}
	return events + deliveries, tx.audit(ctx, entry)
}

// Backlog says since when the oldest of each kind of work has waited. A time is zero where none waits.
type Backlog struct {
	// Event is when the oldest pending event came, and Search when the most overdue search was due.
	Event, Search time.Time
	// FailingDelivery is when the oldest delivery was queued whose last attempt failed.
	FailingDelivery time.Time
}

// Backlog reads how far behind the background work is.
func (q Queries) Backlog(ctx context.Context, now time.Time) (Backlog, error) {
	return selectOne(ctx, q, func(b *Backlog) []any {
		return []any{timeColumn{&b.Event}, timeColumn{&b.Search}, timeColumn{&b.FailingDelivery}}
	}, `SELECT (SELECT MIN(received) FROM events WHERE pending), (SELECT MIN(due) FROM denials WHERE due > 0 AND due <= $1),
		(SELECT MIN(created) FROM outbox WHERE error <> '' AND set_aside = 0 AND delivered = 0)`, now)
}
