package release

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

const (
	keyPeriod = time.Second
	// These are never announced. They name the work in the log.
	topicKeys     store.Topic = "key files"
	topicRotation store.Topic = "key rotation"
	// signerSetting holds the key that a replica last started with or changed to.
	signerSetting = "signer"
)

// FollowKeys reads the key files again every second, until ctx ends.
func (p *Publisher) FollowKeys(ctx context.Context, log *slog.Logger) {
	p.db.Watch(ctx, log, topicKeys, keyPeriod, func(context.Context) error {
		before := p.keys.loaded.Load()
		if err := p.keys.reload(); err != nil {
			return fmt.Errorf("still using the earlier keys: %w", err)
		}
		if now := p.keys.loaded.Load(); !slices.Equal(now.trust.IDs(), before.trust.IDs()) || now.signer != nil && now.signer.ID() != before.signer.ID() {
			log.Info("keys changed", "signing", p.keys.SignerID(), "trusted", now.trust.IDs())
		}
		return nil
	})
}

// Rotate keeps every channel that the server signed under its present key, until ctx ends.
func (p *Publisher) Rotate(ctx context.Context, log *slog.Logger) {
	if p.keys.SignerID() == "" {
		return
	}
	r := rotation{Publisher: p, reported: map[api.ReleaseID]bool{}}
	p.db.Watch(ctx, log, topicRotation, keyPeriod, r.step)
}

type rotation struct {
	*Publisher
	announced string
	reported  map[api.ReleaseID]bool
}

// step leaves the work to the replicas that hold the key announced last. While
// a new key spreads they differ, and would otherwise undo each other's work without end.
func (r *rotation) step(ctx context.Context) error {
	own := r.keys.SignerID()
	if own != r.announced {
		if err := r.db.Update(ctx, func(tx *store.Tx) error { return tx.SetSetting(ctx, signerSetting, own) }); err != nil {
			return err
		}
		r.announced = own
	}
	if chosen, err := r.db.Setting(ctx, signerSetting); err != nil || chosen != own {
		return err
	}
	heads, err := r.db.Heads(ctx)
	for _, head := range heads {
		if head.ServerSigned && head.KeyID != own {
			err = errors.Join(err, r.resign(ctx, head))
		}
	}
	return err
}

func (r *rotation) resign(ctx context.Context, head api.Release) error {
	keys := r.keys.loaded.Load()
	ask := api.Reissue{From: head.ReleaseID, Channel: head.Channel, Replaces: head.Sequence}
	_, err := r.reissueHere(ctx, ask, serverActor, keys.trust.With(keys.retired))
	switch api.Status(err) {
	case http.StatusConflict: // The channel moved on, and the next step sees where to.
	case http.StatusUnprocessableEntity:
		if !r.reported[head.ReleaseID] {
			r.log.Warn("cannot move a channel to the new key", "channel", head.Channel, "error", err, "hint", diag.Hint(err))
		}
		r.reported[head.ReleaseID] = true
	default:
		return err
	}
	return nil
}
