package store

import (
	"context"
	"errors"
	"time"

	"github.com/remit/remit/internal/api"
)

// TopicTokens changes when a token is created or revoked.
const TopicTokens Topic = "tokens"

// ErrNameTaken refuses a second token of the same name.
var ErrNameTaken = errors.New("a token has that name already")

// Token is a token's description and the hash of its secret.
type Token struct {
	api.Token
	Hash string
}

const tokenFields = `name, hash, role, cluster, created`

func tokenColumns(t *Token) []any {
	return []any{&t.Name, &t.Hash, &t.Role, &t.Cluster, timeColumn{&t.Created}}
}

// Tokens returns every token, by name.
func (q Queries) Tokens(ctx context.Context) ([]Token, error) {
	return selectAll(ctx, q, tokenColumns, `SELECT `+tokenFields+` FROM tokens ORDER BY name`)
}

// TokenByHash returns the token whose secret has that hash.
func (q Queries) TokenByHash(ctx context.Context, hash string) (Token, error) {
	return selectOne(ctx, q, tokenColumns, `SELECT `+tokenFields+` FROM tokens WHERE hash = $1`, hash)
}

// AddToken stores a token, and records who made it.
func (tx *Tx) AddToken(ctx context.Context, t Token, actor string) error {
	added, err := tx.exec(ctx, `INSERT INTO tokens (`+tokenFields+`) VALUES ($1, $2, $3, $4, $5) ON CONFLICT (name) DO NOTHING`,
		t.Name, t.Hash, t.Role, t.Cluster, t.Created)
	switch {
	case err != nil:
		return err
	case added == 0:
		return ErrNameTaken
	}
	return tx.tokenChanged(ctx, t.Token, api.AuditEntry{Time: t.Created, Actor: actor, Action: "token-create"})
}

// RevokeToken deletes a token, and records who did so. With a cluster's last token, the cluster leaves the fleet.
func (tx *Tx) RevokeToken(ctx context.Context, name, actor string, now time.Time) error {
	t, err := selectOne(ctx, tx.Queries, tokenColumns, `DELETE FROM tokens WHERE name = $1 RETURNING `+tokenFields, name)
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM members WHERE cluster = $1 AND NOT EXISTS (SELECT 1 FROM tokens WHERE cluster = $1)`, t.Cluster); err != nil {
		return err
	}
	return tx.tokenChanged(ctx, t.Token, api.AuditEntry{Time: now, Actor: actor, Action: "token-revoke"})
}

func (tx *Tx) tokenChanged(ctx context.Context, t api.Token, entry api.AuditEntry) error {
	entry.Subject, entry.Detail = t.Name, string(t.Role)
	if t.Cluster != "" {
		entry.Detail += " for cluster " + t.Cluster
	}
	if err := tx.audit(ctx, entry); err != nil {
		return err
	}
	return tx.notify(ctx, TopicTokens)
}
