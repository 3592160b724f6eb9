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
	// An audit is acted on as a whole, when its last page comes.
	pending := event.Audit == nil || event.Audit.Summary != nil
	added, err := tx.exec(ctx, `INSERT INTO events (cluster, id, received, pending, audit, body) VALUES ($1, $2, $3, $4, $5, $6)
		ON CONFLICT (cluster, id) DO NOTHING`, cluster, event.ID, now, pending, audit, jsonColumn{event})
	if err != nil || added == 0 {
		return err
	}
	return tx.notify(ctx, TopicEvents)
}
