package store

import (
	"context"
	"errors"
	"fmt"

	"github.com/remit/remit/internal/api"
)

// TopicReleases changes when any channel gets a release.
const TopicReleases Topic = "releases"

// ErrNotNewer refuses a release that would take its channel back.
var ErrNotNewer = errors.New("the channel already has a newer release")

const releaseFields = `channel, sequence, cluster_revision, forge_revision, commit_id, key_id, server_signed,
	origin, from_channel, from_sequence, actor, reason, created`

func releaseColumns(r *api.Release) []any {
	return []any{
		&r.Channel, &r.Sequence, &r.Revisions.Cluster, &r.Revisions.Forge, &r.Commit, &r.KeyID, &r.ServerSigned,
		&r.Origin, &r.From.Channel, &r.From.Sequence, &r.Actor, &r.Reason, timeColumn{&r.Time},
	}
}

// Heads returns the newest release of each channel, by channel name.
func (q Queries) Heads(ctx context.Context) ([]api.Release, error) {
	return selectAll(ctx, q, releaseColumns, `SELECT `+releaseFields+` FROM channels JOIN releases USING (channel, sequence) ORDER BY channel`)
}

// Releases returns the newest releases of a channel, or of all channels for "".
func (q Queries) Releases(ctx context.Context, channel string, limit int) ([]api.Release, error) {
	return selectAll(ctx, q, releaseColumns,
		`SELECT `+releaseFields+` FROM releases WHERE $1 IN (channel, '') ORDER BY sequence DESC, channel LIMIT $2`, channel, limit)
}

// ReleasesUpTo returns a release and those before it in its channel, newest first.
func (q Queries) ReleasesUpTo(ctx context.Context, id api.ReleaseID, limit int) ([]api.Release, error) {
	return selectAll(ctx, q, releaseColumns,
		`SELECT `+releaseFields+` FROM releases WHERE channel = $1 AND sequence <= $2 ORDER BY sequence DESC LIMIT $3`, id.Channel, id.Sequence, limit)
}

// Release returns one release.
func (q Queries) Release(ctx context.Context, id api.ReleaseID) (api.Release, error) {
	return selectOne(ctx, q, releaseColumns, `SELECT `+releaseFields+` FROM releases WHERE channel = $1 AND sequence = $2`, id.Channel, id.Sequence)
}

// Archives returns a release's signed bundles.
func (q Queries) Archives(ctx context.Context, id api.ReleaseID) (api.Archives, error) {
	return selectOne(ctx, q, func(a *api.Archives) []any { return []any{&a.Cluster, &a.Forge} },
		`SELECT cluster_archive, forge_archive FROM releases WHERE channel = $1 AND sequence = $2`, id.Channel, id.Sequence)
}

// LockChannel keeps other transactions from changing a channel, and returns
// its newest release. That is the zero Release if it has none.
func (tx *Tx) LockChannel(ctx context.Context, channel string) (api.Release, error) {
	if err := tx.Lock(ctx, "channel/"+channel); err != nil {
		return api.Release{}, err
	}
	head, err := selectOne(ctx, tx.Queries, releaseColumns,
		`SELECT `+releaseFields+` FROM channels JOIN releases USING (channel, sequence) WHERE channel = $1`, channel)
	if errors.Is(err, ErrNotFound) {
		return api.Release{}, nil
	}
	return head, err
}

// AddRelease makes a release the newest of its channel, and records who did so.
func (tx *Tx) AddRelease(ctx context.Context, r api.Release, archives api.Archives) error {
	head, err := tx.LockChannel(ctx, r.Channel)
	if err != nil {
		return err
	}
	if r.Sequence <= head.Sequence {
		return fmt.Errorf("%w: offered %s, serving %s", ErrNotNewer, r.ReleaseID, head.ReleaseID)
	}
	if _, err := tx.exec(ctx, `INSERT INTO releases (`+releaseFields+`, cluster_archive, forge_archive)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
		r.Channel, r.Sequence, r.Revisions.Cluster, r.Revisions.Forge, r.Commit, r.KeyID, r.ServerSigned,
		r.Origin, r.From.Channel, r.From.Sequence, r.Actor, r.Reason, r.Time, archives.Cluster, archives.Forge); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `INSERT INTO channels (channel, sequence) VALUES ($1, $2)
		ON CONFLICT (channel) DO UPDATE SET sequence = excluded.sequence`, r.Channel, r.Sequence); err != nil {
		return err
	}
	if err := tx.audit(ctx, api.AuditEntry{Time: r.Time, Actor: r.Actor, Action: string(r.Origin), Subject: r.String(), Detail: describe(r)}); err != nil {
		return err
	}
	return tx.notify(ctx, TopicReleases)
}

func describe(r api.Release) string {
	detail := "key " + r.KeyID
	if r.Commit != "" {
		detail = fmt.Sprintf("commit %.12s, %s", r.Commit, detail)
	}
	if r.From.Sequence != 0 {
		detail = fmt.Sprintf("from %s, %s", r.From, detail)
	}
	if r.Reason != "" {
		detail += ": " + r.Reason
	}
	return detail
}
