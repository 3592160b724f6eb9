package store

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/api"
)

// TopicBuilds changes when a build is recorded.
const TopicBuilds Topic = "builds"

// KeptBuilds is how many builds are remembered for each channel.
const KeptBuilds = 500

// Build is a build, and the state of the policy that it was given.
type Build struct {
	api.Build
	Fingerprint string
}

const buildFields = `id, channel, fingerprint, commit_id, outcome, sequence, error, problems, created`

func buildColumns(b *Build) []any {
	return []any{&b.ID, &b.Channel, &b.Fingerprint, &b.Commit, &b.Outcome, &b.Sequence, &b.Error, jsonColumn{&b.Problems}, timeColumn{&b.Time}}
}

// Builds returns the newest builds.
func (q Queries) Builds(ctx context.Context, limit int) ([]Build, error) {
	return selectAll(ctx, q, buildColumns, `SELECT `+buildFields+` FROM builds ORDER BY id DESC LIMIT $1`, limit)
}

// LastBuild returns a channel's newest build, or the zero Build.
func (q Queries) LastBuild(ctx context.Context, channel string) (Build, error) {
	last, err := selectOne(ctx, q, buildColumns, `SELECT `+buildFields+` FROM builds WHERE channel = $1 ORDER BY id DESC LIMIT 1`, channel)
	if errors.Is(err, ErrNotFound) {
		return Build{}, nil
	}
	return last, err
}

// FailingBuilds returns the newest build of each channel, where that failed at or after a time.
func (q Queries) FailingBuilds(ctx context.Context, since time.Time) ([]Build, error) {
	return selectAll(ctx, q, buildColumns, `SELECT `+buildFields+` FROM builds
		WHERE id IN (SELECT MAX(id) FROM builds GROUP BY channel) AND outcome = $1 AND created >= $2 ORDER BY channel`, api.BuildFailed, since)
}

// AddBuild records a build. It replaces earlier failures on the same input, so that retries do not crowd out history.
func (tx *Tx) AddBuild(ctx context.Context, b Build) error {
	if _, err := tx.exec(ctx, `DELETE FROM builds WHERE channel = $1 AND (
		(fingerprint = $2 AND outcome = $3) OR id NOT IN (SELECT id FROM builds WHERE channel = $1 ORDER BY id DESC LIMIT $4))`,
		b.Channel, b.Fingerprint, api.BuildFailed, KeptBuilds-1); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `INSERT INTO builds (channel, fingerprint, commit_id, outcome, sequence, error, problems, created)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8)`,
		b.Channel, b.Fingerprint, b.Commit, b.Outcome, b.Sequence, b.Error, jsonColumn{b.Problems}, b.Time); err != nil {
		return err
	}
	return tx.notify(ctx, TopicBuilds)
}
