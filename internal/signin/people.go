package signin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"golang.org/x/oauth2"
)

// CallbackPath is where the provider sends a person back to, below the server's address.
const CallbackPath = "/auth/callback"

// Provider signs people in with the authorization code flow and PKCE.
type Provider struct {
	// Home is the server's address in a browser, and Host is the provider's.
	Home, Host string

	client     oauth2.Config
	conditions []condition
	ring       *keyring
}

// Attempt holds the secrets of one sign-in, which must not be readable on their way through the browser.
type Attempt struct {
	Nonce, Verifier string
}

// NewAttempt returns fresh secrets.
func NewAttempt() Attempt { return Attempt{Nonce: rand.Text(), Verifier: oauth2.GenerateVerifier()} }

// Person is somebody whom the provider vouched for.
type Person struct {
	Subject string
	// Name is for display alone.
	Name string
}

// Terms changes whenever who may sign in does, or the client's secret. It holds that secret.
func (p *Provider) Terms() string {
	return fmt.Sprintf("%q %q %q %q", p.ring.issuer, p.client.ClientID, p.client.ClientSecret, p.conditions)
}

// discover returns the provider's endpoints, and a client for them.
func (p *Provider) discover(ctx context.Context, now time.Time) (*oidc.Provider, *oauth2.Config, error) {
	known := func() *oidc.Provider {
		p.ring.mu.Lock()
		defer p.ring.mu.Unlock()
		return p.ring.discovered
	}
	if known() == nil {
		refreshAll(ctx, now, retryAfter, p.ring)
	}
	discovered := known()
	if discovered == nil {
		return nil, nil, p.unchecked(cmp.Or(p.ring.lastFailure(), ctx.Err()))
	}
	client := p.client
	client.Endpoint = discovered.Endpoint()
	return discovered, &client, nil
}

func (p *Provider) unchecked(cause error) error {
	return &Unchecked{Issuer: p.ring.issuer, Cause: cause}
}

// Begin returns the address at the provider to send the browser to. The provider hands the state back.
func (p *Provider) Begin(ctx context.Context, attempt Attempt, state string, now time.Time) (string, error) {
	_, client, err := p.discover(ctx, now)
	if err != nil {
		return "", err
	}
	return client.AuthCodeURL(state, oidc.Nonce(attempt.Nonce), oauth2.S256ChallengeOption(attempt.Verifier)), nil
}

// Finish redeems the code that the provider handed back. Its error is a [*Refusal] or an [*Unchecked].
// A person whose claims do not admit them is returned with the refusal.
func (p *Provider) Finish(ctx context.Context, attempt Attempt, code string, now time.Time) (Person, error) {
	discovered, client, err := p.discover(ctx, now)
	if err != nil {
		return Person{}, err
	}
	ctx = oidc.ClientContext(ctx, p.ring.client)
	tokens, err := client.Exchange(ctx, code, oauth2.VerifierOption(attempt.Verifier))
	if answer, ok := errors.AsType[*oauth2.RetrieveError](err); ok && answer.ErrorCode != "" {
		refusal := refusef("the provider would not complete the sign-in (%.60s)", answer.ErrorCode)
		refusal.Detail = fmt.Sprintf("%.300s", answer.ErrorDescription)
		return Person{}, refusal
	} else if err != nil {
		return Person{}, p.unchecked(fmt.Errorf("redeem the code: %.300s", err.Error()))
	}
	raw, _ := tokens.Extra("id_token").(string)
	claims, err := p.verify(ctx, raw, attempt, now)
	if err != nil {
		return Person{}, err
	}
	// Some providers put groups, or the whole profile, in their UserInfo answer alone.
	if unmet(p.conditions, claims) != "" && discovered.UserInfoEndpoint() != "" {
		if claims, err = withUserInfo(ctx, discovered, tokens, claims); err != nil {
			return Person{}, p.unchecked(fmt.Errorf("ask for the person's claims: %.300s", err.Error()))
		}
	}
	text := func(name string) string { value, _ := claims[name].(string); return value }
	person := Person{Subject: text("sub"), Name: fmt.Sprintf("%.100s", cmp.Or(text("preferred_username"), text("email"), text("name"), text("sub")))}
	if miss := unmet(p.conditions, claims); miss != "" {
		return person, &Refusal{Reason: "the account " + person.Name + " may not read these pages", Detail: miss}
	}
	return person, nil
}

// verify returns the claims of an ID token that was issued to this client for this attempt.
func (p *Provider) verify(ctx context.Context, raw string, attempt Attempt, now time.Time) (map[string]any, error) {
	if raw == "" {
		return nil, refusef("the provider gave no ID token")
	}
	token, err := parseToken(raw)
	if err != nil {
		return nil, err
	}
	if len(p.ring.named(token.keyID, now)) == 0 {
		refreshAll(ctx, now, retryAfter, p.ring)
	}
	verified, err := p.ring.verify(ctx, token, now)
	switch {
	case errors.Is(err, errUnknownKey):
		return nil, noKeyFor(token, p.ring)
	case err != nil:
		return nil, err
	case !slices.Contains(verified.Audience, p.client.ClientID):
		return nil, refusef("the provider's ID token is for another client")
	case verified.Nonce != attempt.Nonce:
		return nil, refusef("the provider's ID token is for another sign-in")
	case verified.Subject == "":
		return nil, refusef("the provider's ID token names nobody")
	}
	return token.claims, nil
}

// withUserInfo adds the claims that the ID token lacks.
func withUserInfo(ctx context.Context, provider *oidc.Provider, tokens *oauth2.Token, claims map[string]any) (map[string]any, error) {
	info, err := provider.UserInfo(ctx, oauth2.StaticTokenSource(tokens))
	if err != nil {
		return nil, err
	}
	if info.Subject != claims["sub"] {
		return nil, errors.New("the answer is about another subject")
	}
	var raw json.RawMessage
	if err := info.Claims(&raw); err != nil {
		return nil, err
	}
	all, err := decodeClaims(raw)
	if err != nil {
		return nil, err
	}
	maps.Copy(all, claims)
	return all, nil
}
