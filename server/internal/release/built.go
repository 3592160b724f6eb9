package release

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/store"
)

// ErrOvertaken is returned for a build that another has overtaken. Its input may be out of date.
var ErrOvertaken = errors.New("another build was recorded meanwhile")

// RecordBuild stores a build, and publishes its bundles if they are new. The
// pair is nil for a failed build. previous is the channel's last build as it
// was before the policy was read.
func (p *Publisher) RecordBuild(ctx context.Context, build, previous store.Build, pair *signedpair.Pair) (api.BuildOutcome, error) {
	_, err := p.change(ctx, build.Channel, func(tx *store.Tx, head api.Release) (next *signed, err error) {
		last, err := tx.LastBuild(ctx, build.Channel)
		switch {
		case err != nil:
			return nil, err
		case last.ID != previous.ID:
			return nil, ErrOvertaken
		case pair == nil:
			build.Outcome = api.BuildFailed
			return nil, tx.AddBuild(ctx, build)
		}
		if next, err = p.signIfNew(ctx, tx, build, *pair, head); err != nil {
			return nil, err
		}
		if build.Outcome = api.BuildUnchanged; next != nil {
			build.Outcome, build.Sequence = api.BuildPublished, next.Sequence
		} else if last.Fingerprint == build.Fingerprint && last.Outcome != api.BuildFailed {
			return nil, nil // A restart found things as they were.
		}
		return next, tx.AddBuild(ctx, build)
	})
	return build.Outcome, err
}

// signIfNew returns nil when the channel should stay as it is. Content that was
// built before is not published again even if the channel has since left it:
// that was somebody's decision, and it stands until the policy changes.
func (p *Publisher) signIfNew(ctx context.Context, tx *store.Tx, build store.Build, pair signedpair.Pair, head api.Release) (*signed, error) {
	setting, revisions := builtSetting(build.Channel), pair.Revisions()
	content := contentOf(revisions)
	before, err := tx.Setting(ctx, setting)
	if err != nil {
		return nil, err
	}
	if err := tx.SetSetting(ctx, setting, content); err != nil {
		return nil, err
	}
	if head.Revisions == revisions {
		if !head.ServerSigned || head.KeyID == p.keys.SignerID() {
			return nil, nil
		}
	} else if content == before {
		return nil, nil
	}
	if err := checkReplaces(ctx, tx, pair, head); err != nil {
		return nil, err
	}
	draft := api.Release{ReleaseID: api.ReleaseID{Channel: build.Channel}, Commit: build.Commit, Origin: api.OriginBuild, Actor: serverActor}
	if head.Revisions == revisions {
		draft.Origin, draft.From, draft.Commit = api.OriginResign, head.ReleaseID, head.Commit
	}
	return p.sign(pair, draft, head)
}

// builtSetting names the setting that holds the [contentOf] a channel's last build that passed.
func builtSetting(channel string) string { return "built/" + channel }

func contentOf(revisions api.Revisions) string { return revisions.Cluster + " " + revisions.Forge }
