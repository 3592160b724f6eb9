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

// Upload verifies and lints a release that was signed elsewhere, and publishes
// it. Uploading the release that a channel is serving succeeds and changes nothing.
func (p *Publisher) Upload(ctx context.Context, upload api.Upload, actor string) (api.Release, error) {
	next, err := p.openUpload(upload.Archives, "")
	if err != nil {
		return api.Release{}, err
	}
	next.Origin, next.Actor = api.OriginPublish, actor
	return p.change(ctx, next.Channel, func(tx *store.Tx, head api.Release) (*signed, error) {
		if head.ReleaseID == next.ReleaseID && head.Revisions == next.Revisions && head.KeyID == next.KeyID {
			return nil, nil
		}
		if err := checkSequence(next.ReleaseID, head.ReleaseID, time.Now()); err != nil {
			return nil, err
		}
		return next, checkReplaces(ctx, tx, next.content, head)
	})
}

// openUpload describes archives by what is signed in them. An empty channel accepts any.
func (p *Publisher) openUpload(archives api.Archives, channel string) (*signed, error) {
	pair, err := openLinted(archives, p.keys.loaded.Load().trust, channel)
	if err != nil {
		return nil, err
	}
	info := pair.Cluster.Info()
	if err := bundles.CheckChannel(info.Channel); err != nil {
		return nil, httpapi.Refuse(http.StatusUnprocessableEntity, err)
	}
	return &signed{archives: archives, content: pair, Release: api.Release{
		ReleaseID: api.ReleaseID{Channel: info.Channel, Sequence: info.Sequence},
		Revisions: pair.Revisions(), Commit: info.Commit, KeyID: info.KeyID,
	}}, nil
}

func checkSequence(offered, head api.ReleaseID, now time.Time) error {
	switch {
	case offered.Sequence <= head.Sequence:
		err := httpapi.Errorf(http.StatusConflict, "%v: offered %s, serving %s", store.ErrNotNewer, offered, head)
		return diag.WithHint(err, "build it again for a newer sequence, or go back with remit rollback")
	case offered.Sequence > bundles.NextSequence(now.Add(api.MaxClockLead), head.Sequence):
		err := httpapi.Errorf(http.StatusUnprocessableEntity, "sequence %d is more than %.0f minutes ahead of the server's clock", offered.Sequence, api.MaxClockLead.Minutes())
		return diag.WithHint(err, "correct the clock where the release was signed, and build it again")
	}
	return nil
}

func openLinted(archives api.Archives, trust *bundles.Trust, channel string) (signedpair.Pair, error) {
	pair, err := signedpair.Open(archives, trust, channel)
	if errors.Is(err, bundles.ErrUnknownKey) {
		err = diag.WithHint(err, "if that key is yours, give its signing.pub to remit serve --trust")
	}
	if err != nil {
		return pair, httpapi.Refuse(http.StatusUnprocessableEntity, err)
	}
	if problems := pair.Lint(); diag.HasError(problems) {
		return pair, &api.Error{
			Status: http.StatusUnprocessableEntity, Problems: problems,
			Message: fmt.Sprintf("the release does not pass the server's lint (%d found)", len(problems)),
			Hint:    "fix the rules, and build with the version of remit that the server runs",
		}
	}
	return pair, nil
}
