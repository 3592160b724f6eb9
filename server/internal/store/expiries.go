package store

import (
	"context"
	"fmt"
	"time"

	"github.com/remit/remit/internal/api"
)

// TopicExpiries changes when an exemption is found to be near its end.
const TopicExpiries Topic = "expiries"

// Expiry is an exemption near its end, and what the search for the object's teams needs.
type Expiry struct {
	api.Expiry
	Unit   *api.Unit        `json:"unit,omitempty"`
	Policy api.ActivePolicy `json:"policy"`
	Found  time.Time        `json:"found"`
}

// nameFor is the same for one exemption of one object, as far as a cluster or a channel is concerned.
func (e Expiry) nameFor(whom string) string {
	return indexed(fmt.Sprintf("%s %q %q %d", whom, e.Object, e.Rule, e.Expires.Unix()))
}

func (tx *Tx) addExpiry(ctx context.Context, name string, pending bool, e Expiry) (bool, error) {
	added, err := tx.exec(ctx, `INSERT INTO expiries (name, pending, expires, body) VALUES ($1, $2, $3, $4) ON CONFLICT (name) DO NOTHING`,
		name, pending, e.Expires, jsonColumn{e})
	return added > 0, err
}

// AddExpiry makes an expiry pending, unless its cluster has reported it before.
func (tx *Tx) AddExpiry(ctx context.Context, e Expiry) error {
	added, err := tx.addExpiry(ctx, e.nameFor("cluster "+e.Cluster), true, e)
	if err != nil || !added {
		return err
	}
	return tx.notify(ctx, TopicExpiries)
}

// PendingExpiries returns those whose teams have yet to be told, the nearest first.
func (q Queries) PendingExpiries(ctx context.Context, limit int) ([]Expiry, error) {
	return selectAll(ctx, q, func(e *Expiry) []any { return []any{jsonColumn{e}} }, `SELECT body FROM expiries WHERE pending ORDER BY expires, name LIMIT $1`, limit)
}

// FinishExpiry ends an expiry's wait, and returns those of the channels that no cluster's report has told of it yet.
func (tx *Tx) FinishExpiry(ctx context.Context, e Expiry, channels []string) (untold []string, err error) {
	for _, channel := range channels {
		added, err := tx.addExpiry(ctx, e.nameFor("channel "+channel), false, e)
		if err != nil {
			return nil, err
		}
		if added {
			untold = append(untold, channel)
		}
	}
	_, err = tx.exec(ctx, `UPDATE expiries SET pending = $2 WHERE name = $1`, e.nameFor("cluster "+e.Cluster), false)
	return untold, err
}

func (tx *Tx) pruneExpiries(ctx context.Context, before time.Time) error {
	_, err := tx.exec(ctx, `DELETE FROM expiries WHERE expires < $1`, before)
	return err
}
