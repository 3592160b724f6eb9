// Package auth issues tokens and recognises them.
//
// Only the hash of a token is stored. A [Checker] asks the database on every
// request, so a revocation counts at once, and falls back on the tokens that it
// last saw when the database does not answer, so bundles are still served.
//
// A [SignIn] admits OIDC tokens by the sign-in file, and its [Sessions] keep people signed in.
package auth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

const (
	// secretPrefix lets people and secret scanners tell what a leaked string is.
	secretPrefix  = "remit_"
	lookupTimeout = 2 * time.Second
	refreshPeriod = 2 * time.Second
)

// ErrUnknownToken is returned for a secret that was never issued, or was revoked.
var ErrUnknownToken = errors.New("the token is unknown or was revoked")

// A secret has 130 random bits, so a fast hash cannot be searched.
func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Issue stores a new token and returns its secret. An agent's cluster defaults to the token's name.
func Issue(ctx context.Context, db *store.Store, token api.Token, actor string) (string, error) {
	if token.Role == api.RoleAgent {
		token.Cluster = cmp.Or(token.Cluster, token.Name)
	}
	if err := validate(token); err != nil {
		return "", err
	}
	token.Created = time.Now()
	secret := secretPrefix + rand.Text()
	err := db.Update(ctx, func(tx *store.Tx) error {
		return tx.AddToken(ctx, store.Token{Token: token, Hash: hash(secret)}, actor)
	})
	switch {
	case errors.Is(err, store.ErrNameTaken):
		return "", diag.WithHint(fmt.Errorf("%w: %s", err, token.Name), "choose another name, or revoke that token first")
	case err != nil:
		return "", err
	}
	return secret, nil
}

func validate(token api.Token) error {
	roles := api.Roles()
	switch {
	case !slices.Contains(roles, string(token.Role)):
		return diag.WithHint(fmt.Errorf("%q is not a role", token.Role), diag.Choices(string(token.Role), roles))
	case !api.ValidName(token.Name):
		return diag.WithHint(fmt.Errorf("%q is not a token name", token.Name), api.NameHint)
	case token.Role != api.RoleAgent && token.Cluster != "":
		return diag.WithHint(fmt.Errorf("a %s token is not bound to a cluster", token.Role), "leave out --cluster, or use --role agent")
	case token.Role == api.RoleAgent && !api.ValidName(token.Cluster):
		return diag.WithHint(fmt.Errorf("%q is not a cluster name", token.Cluster), api.NameHint)
	}
	return nil
}

// Checker turns secrets into tokens.
type Checker struct {
	revocations
	db    *store.Store
	known atomic.Pointer[map[string]api.Token]
	down  atomic.Bool // Spares each request the wait for a database that is known not to answer.
}

// NewChecker loads the tokens.
func NewChecker(ctx context.Context, db *store.Store) (*Checker, error) {
	c := &Checker{db: db}
	return c, c.refresh(ctx)
}

// Run keeps the fallback current until ctx ends.
func (c *Checker) Run(ctx context.Context, log *slog.Logger) {
	c.db.Watch(ctx, log, store.TopicTokens, refreshPeriod, c.refresh)
}

// Empty reports whether no token exists.
func (c *Checker) Empty() bool { return len(*c.known.Load()) == 0 }

func (c *Checker) refresh(ctx context.Context) error {
	tokens, err := c.db.Tokens(ctx)
	if c.down.Store(err != nil); err != nil {
		return err
	}
	known := make(map[string]api.Token, len(tokens))
	for _, token := range tokens {
		known[token.Hash] = token.Token
	}
	c.compare(c.known.Swap(&known), known)
	return nil
}

// Check returns the token that has this secret.
func (c *Checker) Check(ctx context.Context, secret string) (api.Token, error) {
	sum := hash(secret)
	known, wasKnown := (*c.known.Load())[sum]
	if wasKnown && c.down.Load() {
		return known, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	token, err := c.db.TokenByHash(ctx, sum)
	switch {
	case errors.Is(err, store.ErrNotFound):
		return api.Token{}, ErrUnknownToken
	case err != nil && wasKnown:
		return known, nil
	}
	return token.Token, err
}
