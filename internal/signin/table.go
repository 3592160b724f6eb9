package signin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"

	"github.com/remit/remit/internal/api"
)

// maxRowsExplained bounds the detail of a refusal.
const maxRowsExplained = 5

// Table is a sign-in file that is ready for use.
type Table struct {
	// People is nil unless the file names a provider for them.
	People *Provider

	rows    []*row
	issuers map[string]*issuer
	// rings holds each keyring by its settings, so that a new version of the file keeps the keys that were fetched.
	rings map[ringSettings]*keyring
	// inputs holds the digest of each file that the table was made from.
	inputs map[string]digest
}

type row struct {
	grant      api.Token
	audience   string
	conditions []condition
	ring       *keyring
}

// An issuer can have many keyrings, because self-managed clusters all have the same issuer's name.
type issuer struct {
	rows  []*row
	rings []*keyring
}

// Admit returns what a workload's token may do. Its error is a [*Refusal] or an [*Unchecked].
func (t *Table) Admit(ctx context.Context, raw string, now time.Time) (api.Token, error) {
	token, err := parseToken(raw)
	if err != nil {
		return api.Token{}, err
	}
	from := t.issuers[token.issuer]
	switch {
	case from == nil:
		return api.Token{}, refusef("the server's sign-in file has no row for the token's issuer, %.200q", token.issuer)
	case token.keyID == "" && len(from.rings) > 1:
		return api.Token{}, refusef("the token does not name its key, and the server has several sets of keys for %s", token.issuer)
	}
	grant, err := from.admit(ctx, token, now)
	if err == nil {
		return grant, nil
	}
	// The issuer may have a new key.
	lacking := slices.DeleteFunc(slices.Clone(from.rings), func(ring *keyring) bool { return len(ring.named(token.keyID, now)) > 0 })
	if len(lacking) == 0 {
		return api.Token{}, err
	}
	refreshAll(ctx, now, retryAfter, lacking...)
	return from.admit(ctx, token, now)
}

// admit uses the keys that are at hand.
func (i *issuer) admit(ctx context.Context, token presented, now time.Time) (api.Token, error) {
	vouching := map[*keyring]bool{}
	var verified *oidc.IDToken
	var invalid error
	for _, ring := range i.rings {
		switch found, err := ring.verify(ctx, token, now); {
		case err == nil:
			verified, vouching[ring] = found, true
		case !errors.Is(err, errUnknownKey):
			invalid = err
		}
	}
	if verified == nil {
		return api.Token{}, cmp.Or(invalid, noKeyFor(token, i.rings...))
	}
	var misses []string
	for _, r := range i.rows {
		if !vouching[r.ring] {
			continue
		}
		miss := r.miss(verified, token.claims)
		if miss == "" {
			grant := r.grant
			grant.Subject, grant.Expires = verified.Subject, verified.Expiry
			return grant, nil
		}
		misses = append(misses, "row "+r.grant.Name+": "+miss)
	}
	refusal := refusef("no row of the server's sign-in file admits the subject %.200q with the audience %.200q", verified.Subject, strings.Join(verified.Audience, ", "))
	refusal.Detail = strings.Join(misses[:min(len(misses), maxRowsExplained)], "; ")
	return api.Token{}, refusal
}

// miss says why the row does not match a verified token, or is empty if it does.
func (r *row) miss(token *oidc.IDToken, claims map[string]any) string {
	if !slices.Contains(token.Audience, r.audience) {
		return fmt.Sprintf("its audience is not %q", r.audience)
	}
	return unmet(r.conditions, claims)
}

// Clusters returns the cluster of each row for agents.
func (t *Table) Clusters() (clusters []string) {
	for _, r := range t.rows {
		if r.grant.Cluster != "" {
			clusters = append(clusters, r.grant.Cluster)
		}
	}
	return clusters
}

// Standing says whether the keys of one row, or of the provider for people, are at hand.
type Standing struct {
	// Grant is the row's name, role and cluster. For people it has the role alone.
	Grant  api.Token
	Issuer string
	Keys   int
	// Failure is that of the last attempt to fetch the keys.
	Failure error
}

// Refresh fetches the keys that are due, and returns the standing of each row and then that of people.
func (t *Table) Refresh(ctx context.Context, now time.Time) []Standing {
	rows := t.rows
	if t.People != nil {
		rows = append(slices.Clip(rows), &row{grant: api.Token{Role: api.RoleReader}, ring: t.People.ring})
	}
	rings := make([]*keyring, len(rows))
	for i, r := range rows {
		rings[i] = r.ring
	}
	refreshAll(ctx, now, refreshAfter, rings...)
	standings := make([]Standing, len(rows))
	for i, r := range rows {
		standings[i] = Standing{Grant: r.grant, Issuer: r.ring.issuer, Keys: len(r.ring.named("", now)), Failure: r.ring.lastFailure()}
	}
	return standings
}
