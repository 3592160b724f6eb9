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

// MaxClockLead is how far a signer's clock may run ahead. A sequence far in the
// future would make clients refuse every release after the loss of the database.
const MaxClockLead = 10 * time.Minute

// Upload verifies and lints a release that was signed elsewhere, and publishes
// it. Uploading the release that a channel is serving succeeds and changes nothing.
func (p *Publisher) Upload(ctx context.Context, upload api.Upload, actor string) (api.Release, error) {
	pair, err := openLinted(upload.Archives, p.keys.loaded.Load().trust, "")
	if err != nil {
		return api.Release{}, err
	}
	info := pair.Cluster.Info()
	if err := bundles.CheckChannel(info.Channel); err != nil {
		return api.Release{}, httpapi.Refuse(http.StatusUnprocessableEntity, err)
	}
	next := &signed{archives: upload.Archives, Release: api.Release{
		ReleaseID: api.ReleaseID{Channel: info.Channel, Sequence: info.Sequence},
		Revisions: pair.Revisions(), Commit: info.Commit, KeyID: info.KeyID, Origin: api.OriginPublish, Actor: actor,
	}}
	release, err := p.change(ctx, info.Channel, func(_ *store.Tx, head api.Release) (*signed, error) {
		if head.ReleaseID == next.ReleaseID && head.Revisions == next.Revisions && head.KeyID == next.KeyID {
			return nil, nil
		}
		return next, checkClock(next.Sequence, head.Sequence, time.Now())
	})
	if errors.Is(err, store.ErrNotNewer) {
		err = diag.WithHint(httpapi.Refuse(http.StatusConflict, err), "build it again for a newer sequence, or go back with remit rollback")
	}
	return release, err
}

func checkClock(offered, head uint64, now time.Time) error {
	if offered <= bundles.NextSequence(now.Add(MaxClockLead), head) {
		return nil
	}
	err := httpapi.Errorf(http.StatusUnprocessableEntity, "sequence %d is more than %.0f minutes ahead of the server's clock", offered, MaxClockLead.Minutes())
	return diag.WithHint(err, "correct the clock where the release was signed, and build it again")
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
