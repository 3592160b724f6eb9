// Package release adds releases to channels.
//
// Every release goes through a [Publisher]. Both bundles and the record of who
// published them are stored in one transaction, under a sequence above the
// channel's last, and are being served before the caller hears of success.
package release

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// serverActor is who the audit trail names for what the server does of itself.
const serverActor = "server"

var errNoSigner = diag.WithHint(httpapi.Errorf(http.StatusConflict, "the server holds no signing key"), "sign where the key is: pass --key")

type shelf interface {
	Put(id api.ReleaseID, archives api.Archives)
}

// Publisher signs, stores and announces releases.
type Publisher struct {
	db    *store.Store
	keys  *Keys
	shelf shelf
	log   *slog.Logger
	// These admit a few whole releases at a time, in and out, which bounds the memory that they take.
	opening, sending chan struct{}
}

// NewPublisher returns a publisher that puts each release on the shelf.
func NewPublisher(db *store.Store, keys *Keys, shelf shelf, log *slog.Logger) *Publisher {
	return &Publisher{db: db, keys: keys, shelf: shelf, log: log, opening: make(chan struct{}, 2), sending: make(chan struct{}, 4)}
}

// signed is a release that is ready to store.
type signed struct {
	api.Release
	archives api.Archives
	// content is set for an upload.
	content signedpair.Pair
}

// change locks a channel and stores the release that decide returns, if it
// returns one. It gives the channel's newest release afterwards.
func (p *Publisher) change(ctx context.Context, channel string, decide func(tx *store.Tx, head api.Release) (*signed, error)) (api.Release, error) {
	var head api.Release
	var next *signed
	err := p.db.Update(ctx, func(tx *store.Tx) (err error) {
		if head, err = tx.LockChannel(ctx, channel); err != nil {
			return err
		}
		if next, err = decide(tx, head); err != nil || next == nil {
			return err
		}
		next.Time = time.Now().UTC().Truncate(time.Millisecond)
		return tx.AddRelease(ctx, next.Release, next.archives)
	})
	if err != nil || next == nil {
		return head, err
	}
	p.shelf.Put(next.ReleaseID, next.archives)
	p.log.Info("published", "channel", next.Channel, "sequence", next.Sequence, "origin", next.Origin, "by", next.Actor,
		"commit", next.Commit, "cluster", next.Revisions.Cluster, "forge", next.Revisions.Forge, "key", next.KeyID)
	return next.Release, nil
}

// sign completes a release, of which the channel, commit, origin and actor are set, as the one after head.
func (p *Publisher) sign(pair signedpair.Pair, r api.Release, head api.Release) (*signed, error) {
	key := p.keys.loaded.Load().signer
	if key == nil {
		return nil, errNoSigner
	}
	r.Sequence = bundles.NextSequence(time.Now(), head.Sequence)
	r.Revisions, r.KeyID, r.ServerSigned = pair.Revisions(), key.ID(), true
	archives, err := pair.Sign(key, bundles.Release{Channel: r.Channel, Commit: r.Commit, Sequence: r.Sequence})
	return &signed{Release: r, archives: archives}, err
}

// checkReplaces holds new content that empties a gate. A promotion or a rollback
// is not checked, because a person chose that very release.
func checkReplaces(ctx context.Context, tx *store.Tx, pair signedpair.Pair, head api.Release) error {
	if head.Sequence == 0 {
		return nil
	}
	err := pair.CheckReplaces(func() (api.Archives, error) { return tx.Archives(ctx, head.ReleaseID) })
	if _, emptied := errors.AsType[*signedpair.EmptiedError](err); emptied {
		return diag.WithHint(httpapi.Refuse(http.StatusUnprocessableEntity, err), diag.Hint(err))
	}
	return err
}
