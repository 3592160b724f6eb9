package server

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/user"
	"strconv"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/store"
)

// Admin works on a server's database directly, whether or not the server is
// running. No token can make another, so this is the only way to get one.
type Admin struct {
	db    *store.Store
	actor string
}

// OpenAdmin opens the database. Changes are recorded under the operating system's user.
func OpenAdmin(ctx context.Context, storage Storage) (*Admin, error) {
	db, err := storage.open(ctx)
	if err != nil {
		return nil, err
	}
	name := strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		name = cmp.Or(current.Username, name)
	}
	host, _ := os.Hostname() // The user alone will do.
	return &Admin{db: db, actor: "local:" + name + "@" + host}, nil
}

// Close releases the database.
func (a *Admin) Close() error { return a.db.Close() }

// CreateToken returns a new token's secret, which cannot be read again.
func (a *Admin) CreateToken(ctx context.Context, token api.Token) (string, error) {
	return auth.Issue(ctx, a.db, token, a.actor)
}

// Tokens lists the tokens by name.
func (a *Admin) Tokens(ctx context.Context) ([]api.Token, error) {
	stored, err := a.db.Tokens(ctx)
	tokens := make([]api.Token, len(stored))
	for i, token := range stored {
		tokens[i] = token.Token
	}
	return tokens, err
}

// RevokeToken ends a token. Running servers refuse it from their next request on.
func (a *Admin) RevokeToken(ctx context.Context, name string) error {
	err := a.db.Update(ctx, func(tx *store.Tx) error { return tx.RevokeToken(ctx, name, a.actor, time.Now()) })
	if errors.Is(err, store.ErrNotFound) {
		// The name is not repeated: it may be the secret, typed by mistake.
		return diag.WithHint(errors.New("no token has that name"), "see the names with remit token list")
	}
	return err
}
