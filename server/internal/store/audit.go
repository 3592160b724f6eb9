package store

import (
	"context"

	"github.com/remit/remit/internal/api"
)

// audit is called by the write that it records, so that neither can happen without the other.
func (tx *Tx) audit(ctx context.Context, e api.AuditEntry) error {
	_, err := tx.exec(ctx, `INSERT INTO audit (created, actor, action, subject, detail) VALUES ($1, $2, $3, $4, $5)`,
		e.Time, e.Actor, e.Action, e.Subject, e.Detail)
	return err
}

// Audit returns the newest entries of the audit trail whose id is below before.
func (q Queries) Audit(ctx context.Context, before int64, limit int) ([]api.AuditEntry, error) {
	columns := func(e *api.AuditEntry) []any {
		return []any{&e.ID, timeColumn{&e.Time}, &e.Actor, &e.Action, &e.Subject, &e.Detail}
	}
	return selectAll(ctx, q, columns,
		`SELECT id, created, actor, action, subject, detail FROM audit WHERE id < $1 ORDER BY id DESC LIMIT $2`, before, limit)
}
