package store

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/internal/api"
)

// HeldClusters lists the clusters in which a unit has an open refusal, or has yet to apply a pull request that was held back.
func (q Queries) HeldClusters(ctx context.Context) ([]string, error) {
	return selectAll(ctx, q, only[string], `SELECT value FROM denial_tags WHERE name = $1 UNION SELECT cluster FROM holds WHERE NOT ended`, tagRefusedUnitIn)
}

// RefusalsIn returns the records with an open refusal of one of a cluster's units, oldest first, with those sightings.
func (q Queries) RefusalsIn(ctx context.Context, cluster string) (all []Record, err error) {
	for after := ""; ; {
		records, next, err := q.SightedWith(ctx, Tag{tagRefusedUnitIn, cluster}, after)
		all, after = append(all, records...), next
		if err != nil || next == "" {
			slices.SortFunc(all, OldestFirst)
			return all, err
		}
	}
}

// ClusterVersion changes when one of a cluster's units reports, or one of their refusals is added, ends or gets its cause.
type ClusterVersion struct{ units, refusals, attributed int64 }

// ClusterVersion is cheap enough to be polled.
func (q Queries) ClusterVersion(ctx context.Context, cluster string) (ClusterVersion, error) {
	return selectOne(ctx, q, func(v *ClusterVersion) []any { return []any{&v.units, &v.refusals, &v.attributed} },
		`SELECT (SELECT CAST(COALESCE(SUM(updated), 0) AS BIGINT) FROM units WHERE cluster = $1), COUNT(*), COUNT(CASE WHEN cause <> $2 THEN 1 END)
		FROM denials JOIN denial_tags ON denial = id WHERE name = $3 AND value = $1`, cluster, api.CausePending, tagRefusedUnitIn)
}

// UnitEvents returns the last word on each of a cluster's units.
func (q Queries) UnitEvents(ctx context.Context, cluster string) ([]api.Event, error) {
	return selectAll(ctx, q, func(e *api.Event) []any { return []any{jsonColumn{e}} }, `SELECT body FROM units WHERE cluster = $1 ORDER BY unit`, cluster)
}

func holdColumns(h *api.Hold) []any { return []any{jsonColumn{h}} }

// OpenHolds returns a cluster's holds that have not ended.
func (q Queries) OpenHolds(ctx context.Context, cluster string) ([]api.Hold, error) {
	return selectAll(ctx, q, holdColumns, `SELECT body FROM holds WHERE cluster = $1 AND NOT ended`, cluster)
}

// HoldsOf returns all of a pull request's holds.
func (q Queries) HoldsOf(ctx context.Context, repository string, pull int) ([]api.Hold, error) {
	return selectAll(ctx, q, holdColumns, `SELECT body FROM holds WHERE repository = $1 AND pull = $2 ORDER BY cluster, unit`, repository, pull)
}

// PutHold stores a hold, and reports whether that changed anything. One that has ended stays as it is.
func (tx *Tx) PutHold(ctx context.Context, h api.Hold, now time.Time) (bool, error) {
	changed, err := tx.exec(ctx, `INSERT INTO holds (repository, pull, cluster, unit, ended, updated, body) VALUES ($1, $2, $3, $4, $5, $6, $7)
		ON CONFLICT (repository, pull, cluster, unit) DO UPDATE SET ended = $5, updated = $6, body = $7 WHERE NOT holds.ended AND holds.body <> $7`,
		h.Repository, h.Pull, h.Cluster, indexed(h.Unit.String()), h.Ended(), now, jsonColumn{h})
	return changed > 0, err
}

// pruneHolds keeps the holds in a cluster with an open refusal, which may still be what holds them.
func (tx *Tx) pruneHolds(ctx context.Context, before time.Time) error {
	_, err := tx.exec(ctx, `DELETE FROM holds WHERE updated < $1 AND (ended OR cluster NOT IN (SELECT value FROM denial_tags WHERE name = $2))`, before, tagRefusedUnitIn)
	return err
}
