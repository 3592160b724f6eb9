package store

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/api"
)

// GatePull is an open pull request that the gate has seen.
type GatePull struct {
	Number int
	Head   string
	// Updated is the forge's time of the last change, as of the last look at its reviews and statuses.
	Updated time.Time
	// Basis is the gate's own note of what its last decision rested on. It is empty before the first.
	Basis string
}

func gatePullColumns(p *GatePull) []any {
	return []any{&p.Number, &p.Head, timeColumn{&p.Updated}, &p.Basis}
}

// GatePulls lists a repository's open pull requests or, given a head, those that have it.
func (q Queries) GatePulls(ctx context.Context, repository, head string) ([]GatePull, error) {
	return selectAll(ctx, q, gatePullColumns,
		`SELECT number, head, updated, basis FROM gate_pulls WHERE repository = $1 AND $2 IN (head, '') ORDER BY number`, repository, head)
}

// GatePull returns one pull request, or the zero GatePull if the gate has not seen it.
func (q Queries) GatePull(ctx context.Context, repository string, number int) (GatePull, error) {
	p, err := selectOne(ctx, q, gatePullColumns, `SELECT number, head, updated, basis FROM gate_pulls WHERE repository = $1 AND number = $2`, repository, number)
	if errors.Is(err, ErrNotFound) {
		err = nil
	}
	return p, err
}

// SeeGatePull stores a pull request's head and time, and leaves its basis alone.
func (tx *Tx) SeeGatePull(ctx context.Context, repository string, number int, head string, updated time.Time) error {
	_, err := tx.exec(ctx, `INSERT INTO gate_pulls (repository, number, head, updated, basis) VALUES ($1, $2, $3, $4, '')
		ON CONFLICT (repository, number) DO UPDATE SET head = excluded.head, updated = excluded.updated`, repository, number, head, updated)
	return err
}

// SetGateBasis stores what the decision on a pull request rested on.
func (tx *Tx) SetGateBasis(ctx context.Context, repository string, number int, basis string) error {
	_, err := tx.exec(ctx, `UPDATE gate_pulls SET basis = $3 WHERE repository = $1 AND number = $2`, repository, number, basis)
	return err
}

// ForgetGatePull drops a pull request that is no longer open.
func (tx *Tx) ForgetGatePull(ctx context.Context, repository string, number int) error {
	_, err := tx.exec(ctx, `DELETE FROM gate_pulls WHERE repository = $1 AND number = $2`, repository, number)
	return err
}

// GateDecision is a row of the decisions. Summary and Page are JSON that the gate reads and writes.
type GateDecision struct {
	Serial             int64
	Thread, Repository string
	// Digest is the same for two decisions that say the same.
	Digest        string
	Decided       time.Time
	Summary, Page string
	Facts         []byte
}

// PutGateDecision adds a decision to its thread. If the newest one there says the same, it takes that one's place.
func (tx *Tx) PutGateDecision(ctx context.Context, d GateDecision) error {
	facts := append([]byte{}, d.Facts...)
	changed, err := tx.exec(ctx, `UPDATE gate_decisions SET decided = $3, summary = $4, page = $5, facts = $6
		WHERE digest = $2 AND serial = (SELECT MAX(serial) FROM gate_decisions WHERE thread = $1)`, d.Thread, d.Digest, d.Decided, d.Summary, d.Page, facts)
	if err != nil || changed > 0 {
		return err
	}
	_, err = tx.exec(ctx, `INSERT INTO gate_decisions (thread, repository, digest, decided, summary, page, facts) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
		d.Thread, d.Repository, d.Digest, d.Decided, d.Summary, d.Page, facts)
	return err
}

// GateDecision returns the decision of a thread that has the serial or, for 0, the newest.
func (q Queries) GateDecision(ctx context.Context, thread string, serial int64) (GateDecision, error) {
	return selectOne(ctx, q, func(d *GateDecision) []any { return []any{&d.Serial, &d.Thread, &d.Summary, &d.Page, &d.Facts} },
		`SELECT serial, thread, summary, page, facts FROM gate_decisions WHERE thread = $1 AND CAST($2 AS BIGINT) IN (serial, 0) ORDER BY serial DESC LIMIT 1`, thread, serial)
}

// GateDecisions lists the newest decisions of a thread, or of all threads for "", without their pages and facts.
func (q Queries) GateDecisions(ctx context.Context, thread string, limit int) ([]GateDecision, error) {
	return selectAll(ctx, q, func(d *GateDecision) []any { return []any{&d.Serial, &d.Thread, &d.Summary} },
		`SELECT serial, thread, summary FROM gate_decisions WHERE $1 IN (thread, '') ORDER BY serial DESC LIMIT $2`, thread, limit)
}

// PruneGateDecisions deletes a repository's decisions from before a time, other than those of the threads to keep.
func (tx *Tx) PruneGateDecisions(ctx context.Context, repository string, before time.Time, keep map[string]bool) error {
	threads, err := selectAll(ctx, tx.Queries, only[string], `SELECT DISTINCT thread FROM gate_decisions WHERE repository = $1 AND decided < $2`, repository, before)
	for _, thread := range threads {
		if err == nil && !keep[thread] {
			_, err = tx.exec(ctx, `DELETE FROM gate_decisions WHERE thread = $1 AND decided < $2`, thread, before)
		}
	}
	return err
}

// AuditGate records in the audit trail something that the gate did or put right.
func (tx *Tx) AuditGate(ctx context.Context, action, subject, detail string, now time.Time) error {
	return tx.audit(ctx, api.AuditEntry{Time: now, Actor: "gate", Action: action, Subject: subject, Detail: detail})
}
