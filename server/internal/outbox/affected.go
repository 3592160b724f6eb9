package outbox

import (
	"context"
	"fmt"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/store"
)

// Remind queues a record's present state for the channels that have already heard of it.
// Those of a batch that are queued before it is due leave in one message.
func Remind(ctx context.Context, tx *store.Tx, r store.Record, batch string, due, now time.Time) error {
	for _, channel := range r.Channels {
		d := toChannel(channel)
		d.Batch, d.Due = batch, due
		if err := tx.Enqueue(ctx, d, r.ID, now); err != nil {
			return err
		}
	}
	return nil
}

// UpdateHeld queues a fresh comment for a pull request that is, or was, held back.
func UpdateHeld(ctx context.Context, tx *store.Tx, hold api.Hold, now time.Time) error {
	return tx.EnqueueAlone(ctx, store.Delivery{
		Lane: fmt.Sprint("held ", hold.Repository, " ", hold.Pull), Target: fmt.Sprintf("a comment on held-back pull request #%d", hold.Pull),
		Address: store.Address{Repository: hold.Repository, Pull: hold.Pull, Held: true},
	}, now)
}

func (s *Sender) commentOnHeld(ctx context.Context, client forge.Client, to store.Address) error {
	holds, err := s.db.HoldsOf(ctx, to.Repository, to.Pull)
	if err != nil || len(holds) == 0 {
		return err
	}
	return forge.UpsertComment(ctx, client, to.Pull, "held", notice.Site(s.config.URL).HeldComment(holds))
}
