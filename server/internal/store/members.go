package store

import (
	"context"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
)

// MaxMembersPerCluster bounds what one cluster's token can make the server remember.
const MaxMembersPerCluster = 1000

const memberFields = `cluster, instance, bundle, kind, version, channel, revision, sequence, key_id, error, first_seen, last_seen, last_pull`

// Members returns the last report of everything that reports, by cluster and instance.
func (q Queries) Members(ctx context.Context) ([]api.Member, error) {
	return q.members(ctx, `ORDER BY cluster, instance, bundle`)
}

// MembersOf returns the last report of everything that reports for one cluster.
func (q Queries) MembersOf(ctx context.Context, cluster string) ([]api.Member, error) {
	return q.members(ctx, `WHERE cluster = $1`, cluster)
}

func (q Queries) members(ctx context.Context, clause string, args ...any) ([]api.Member, error) {
	columns := func(m *api.Member) []any {
		return []any{
			&m.Cluster, &m.Instance, &m.Bundle, &m.Kind, &m.Version, &m.Channel, &m.Revision, &m.Sequence, &m.KeyID, &m.Error,
			timeColumn{&m.FirstSeen}, timeColumn{&m.LastSeen}, timeColumn{&m.LastPull},
		}
	}
	return selectAll(ctx, q, columns, `SELECT `+memberFields+` FROM members `+clause, args...)
}

// PutMember stores a report. Past [MaxMembersPerCluster], the member that has been silent longest is forgotten.
func (tx *Tx) PutMember(ctx context.Context, m api.Member) error {
	if _, err := tx.exec(ctx, `INSERT INTO members (`+memberFields+`) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $11, $12)
		ON CONFLICT (cluster, instance, bundle) DO UPDATE SET kind = $4, version = $5, channel = $6, revision = $7,
			sequence = $8, key_id = $9, error = $10, last_seen = $11, last_pull = $12`,
		m.Cluster, m.Instance, m.Bundle, m.Kind, m.Version, m.Channel, m.Revision, m.Sequence, m.KeyID, m.Error, m.LastSeen, m.LastPull); err != nil {
		return err
	}
	_, err := tx.exec(ctx, `DELETE FROM members WHERE cluster = $1 AND (instance, bundle) IN (
		SELECT instance, bundle FROM members WHERE cluster = $1 ORDER BY last_seen DESC LIMIT 100 OFFSET $2)`, m.Cluster, MaxMembersPerCluster)
	return err
}

// ForgetMembers drops one instance, or for "" all of a cluster's, records who did so, and returns how many there were.
func (tx *Tx) ForgetMembers(ctx context.Context, cluster, instance, actor string, now time.Time) (int64, error) {
	if err := tx.Lock(ctx, "cluster/"+cluster); err != nil {
		return 0, err
	}
	dropped, err := tx.exec(ctx, `DELETE FROM members WHERE cluster = $1 AND $2 IN (instance, '')`, cluster, instance)
	switch {
	case err != nil:
		return 0, err
	case dropped == 0:
		return 0, ErrNotFound
	}
	return dropped, tx.audit(ctx, api.AuditEntry{Time: now, Actor: actor, Action: "fleet-forget", Subject: strings.TrimSpace(cluster + " " + instance)})
}
