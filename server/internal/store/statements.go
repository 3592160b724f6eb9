package store

import (
	"context"
	"math"
)

// Statement is the signed verdict on a change that landed, and the facts behind it.
type Statement struct {
	// Serial orders the statements of a branch as their changes landed.
	Serial   int64
	Envelope string
	Facts    []byte
}

// AddStatement appends a statement, which covers the commits, to a branch's. It returns its serial.
func (tx *Tx) AddStatement(ctx context.Context, repository, branch string, s Statement, commits []string) (int64, error) {
	serial, err := selectOne(ctx, tx.Queries, only[int64], `INSERT INTO gate_statements (repository, branch, envelope, facts) VALUES ($1, $2, $3, $4) RETURNING serial`,
		repository, branch, s.Envelope, append([]byte{}, s.Facts...))
	for i := 0; err == nil && i < len(commits); i++ {
		_, err = tx.exec(ctx, `INSERT INTO gate_statement_commits (commit_id, statement) VALUES ($1, $2)`, commits[i], serial)
	}
	return serial, err
}

// StatementsAfter lists all of a branch's statements after a serial, oldest first, without their facts.
func (q Queries) StatementsAfter(ctx context.Context, repository, branch string, after int64) ([]Statement, error) {
	return selectAll(ctx, q, func(s *Statement) []any { return []any{&s.Serial, &s.Envelope} },
		`SELECT serial, envelope FROM gate_statements WHERE repository = $1 AND branch = $2 AND serial > $3 ORDER BY serial`, repository, branch, after)
}

// Statements lists a branch's statements after one serial and up to another, oldest first.
func (q Queries) Statements(ctx context.Context, repository, branch string, after, upTo int64, limit int) ([]Statement, error) {
	return selectAll(ctx, q, func(s *Statement) []any { return []any{&s.Serial, &s.Envelope, &s.Facts} },
		`SELECT serial, envelope, facts FROM gate_statements WHERE repository = $1 AND branch = $2 AND serial > $3 AND serial <= $4 ORDER BY serial LIMIT $5`,
		repository, branch, after, upTo, limit)
}

// Covered is a commit, and the serial of the newest statement that covers it.
type Covered struct {
	Commit string
	Serial int64
}

// CoveredCommits finds up to two of a branch's commits whose ids start with prefix, which must be hexadecimal.
// It looks only at statements up to a serial, or at all for 0. The most recent comes first.
func (q Queries) CoveredCommits(ctx context.Context, repository, branch, prefix string, upTo int64) ([]Covered, error) {
	if upTo == 0 {
		upTo = math.MaxInt64
	}
	return selectAll(ctx, q, func(c *Covered) []any { return []any{&c.Commit, &c.Serial} },
		`SELECT commit_id, MAX(serial) FROM gate_statement_commits JOIN gate_statements ON serial = statement
		WHERE repository = $1 AND branch = $2 AND commit_id LIKE $3 AND serial <= $4 GROUP BY commit_id ORDER BY MAX(serial) DESC LIMIT 2`,
		repository, branch, prefix+"%", upTo)
}
