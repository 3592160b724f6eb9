package release

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// Reissue makes an earlier release's content the newest of a channel. If the
// channel serves that content under the same key already, it changes nothing.
func (p *Publisher) Reissue(ctx context.Context, ask api.Reissue, actor string) (api.Release, error) {
	if err := checkReissue(ask); err != nil {
		return api.Release{}, httpapi.Refuse(http.StatusBadRequest, err)
	}
	if ask.Signed != nil {
		return p.reissueSigned(ctx, ask, actor)
	}
	return p.reissueHere(ctx, ask, actor, p.keys.loaded.Load().trust)
}

func checkReissue(ask api.Reissue) error {
	switch {
	case len(ask.Reason) > api.MaxReasonBytes:
		return fmt.Errorf("the reason is over %d bytes", api.MaxReasonBytes)
	case int64(ask.From.Sequence) <= 0:
		return errors.New("from.sequence names no release")
	}
	return errors.Join(bundles.CheckChannel(ask.Channel), bundles.CheckChannel(ask.From.Channel))
}

// reissueHere verifies the stored archives before it signs them, so that
// whoever can write to the database cannot have the server sign what they like.
func (p *Publisher) reissueHere(ctx context.Context, ask api.Reissue, actor string, trust *bundles.Trust) (api.Release, error) {
	if p.keys.SignerID() == "" {
		return api.Release{}, errNoSigner
	}
	archives, err := p.db.Archives(ctx, ask.From)
	if err != nil {
		return api.Release{}, explainAbsent(err, ask.From)
	}
	pair, err := signedpair.OpenRelease(archives, trust, ask.From)
	if errors.Is(err, bundles.ErrUnknownKey) {
		err = diag.WithHint(err, "if that key is still good, give its signing.pub to remit serve --trust; if not, build the policy again")
	}
	if err != nil {
		return api.Release{}, httpapi.Refuse(http.StatusUnprocessableEntity, err)
	}
	draft := api.Release{
		ReleaseID: api.ReleaseID{Channel: ask.Channel}, Revisions: pair.Revisions(), Commit: pair.Cluster.Info().Commit, KeyID: p.keys.SignerID(),
	}
	return p.change(ctx, ask.Channel, func(_ *store.Tx, head api.Release) (*signed, error) {
		if needed, err := place(&draft, ask, actor, head); !needed {
			return nil, err
		}
		return p.sign(pair, draft, head)
	})
}

func (p *Publisher) reissueSigned(ctx context.Context, ask api.Reissue, actor string) (api.Release, error) {
	from, err := p.db.Release(ctx, ask.From)
	if err != nil {
		return api.Release{}, explainAbsent(err, ask.From)
	}
	next, err := p.openUpload(*ask.Signed, ask.Channel)
	if err != nil {
		return api.Release{}, err
	}
	if next.Revisions != from.Revisions || next.Commit != from.Commit {
		err := httpapi.Errorf(http.StatusUnprocessableEntity, "the bundles do not hold the content of %s", ask.From)
		return api.Release{}, diag.WithHint(err, "send new content with remit publish")
	}
	return p.change(ctx, ask.Channel, func(_ *store.Tx, head api.Release) (*signed, error) {
		if needed, err := place(&next.Release, ask, actor, head); !needed {
			return nil, err
		}
		return next, checkSequence(next.ReleaseID, head.ReleaseID, time.Now())
	})
}

// place says in r how it comes to follow head, and reports whether it would change anything.
func place(r *api.Release, ask api.Reissue, actor string, head api.Release) (needed bool, err error) {
	same := head.Revisions == r.Revisions
	switch {
	case same && head.KeyID == r.KeyID:
		return false, nil
	case ask.Replaces != 0 && ask.Replaces != head.Sequence:
		err := httpapi.Errorf(http.StatusConflict, "channel %s changed meanwhile: it serves sequence %d, not %d", ask.Channel, head.Sequence, ask.Replaces)
		return false, diag.WithHint(err, "see what happened with remit releases, and then decide again")
	case ask.From.Channel != ask.Channel:
		r.Origin = api.OriginPromote
	case same:
		r.Origin = api.OriginResign
	default:
		r.Origin = api.OriginRollback
	}
	r.From, r.Actor, r.Reason = ask.From, actor, ask.Reason
	return true, nil
}

func explainAbsent(err error, id api.ReleaseID) error {
	if errors.Is(err, store.ErrNotFound) {
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "there is no release %.100s", id), "see those that exist with remit releases")
	}
	return err
}
