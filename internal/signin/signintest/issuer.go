// Package signintest is an OpenID Connect issuer for tests, on loopback.
//
// It stands in for GitHub's and GitLab's issuers, which cannot run here, and
// misbehaves on request as no real provider will.
package signintest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
	"golang.org/x/oauth2"
)

// Audience is that of a token whose claims name no other.
const Audience = "https://remit.example.com"

// Claims are laid over a token's defaults. A nil value removes the claim.
type Claims map[string]any

// Issuer publishes one key, and signs in whoever comes without asking.
type Issuer struct {
	URL string
	// Down makes it answer 503. Fetches counts the requests for its keys.
	Down    atomic.Bool
	Fetches atomic.Int32

	mu                sync.Mutex
	key               jose.JSONWebKey
	idToken, userInfo Claims
	codes             map[string]url.Values
}

// Start starts an issuer, and stops it when the test ends.
func Start(t testing.TB) *Issuer {
	i := &Issuer{codes: map[string]url.Values{}}
	i.Rotate()
	server := httptest.NewServer(http.HandlerFunc(i.serve))
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Rotate replaces the key.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.key = jose.JSONWebKey{Key: must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader)), KeyID: rand.Text(), Algorithm: "ES256", Use: "sig"}
}

// Key returns the private key.
func (i *Issuer) Key() jose.JSONWebKey {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.key
}

// Keys returns the public key set.
func (i *Issuer) Keys() string {
	key := i.Key()
	return string(must(json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{key.Public()}})))
}

// Token signs a token that by default is for the subject "job", and lasts a week.
func (i *Issuer) Token(claims Claims) string {
	return i.TokenWith(jose.SigningKey{Algorithm: jose.ES256, Key: i.Key()}, claims)
}

// TokenWith is [Issuer.Token] with another key.
func (i *Issuer) TokenWith(key jose.SigningKey, claims Claims) string {
	all := Claims{"iss": i.URL, "aud": Audience, "sub": "job", "exp": time.Now().Add(7 * 24 * time.Hour).Unix()}
	maps.Copy(all, claims)
	maps.DeleteFunc(all, func(_ string, value any) bool { return value == nil })
	return must(must(must(jose.NewSigner(key, nil)).Sign(must(json.Marshal(all)))).CompactSerialize())
}

// SignsIn sets the claims of the next people to sign in.
func (i *Issuer) SignsIn(idToken, userInfo Claims) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.idToken, i.userInfo = idToken, Claims{"sub": "job"}
	maps.Copy(i.userInfo, userInfo)
}

func (i *Issuer) serve(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Content-Type", "application/json")
	var answer any
	switch path := r.URL.Path; {
	case i.Down.Load():
		w.WriteHeader(http.StatusServiceUnavailable)
	case path == "/.well-known/openid-configuration":
		answer = Claims{
			"issuer": i.URL, "jwks_uri": i.URL + "/keys",
			"authorization_endpoint": i.URL + "/authorize", "token_endpoint": i.URL + "/token", "userinfo_endpoint": i.URL + "/userinfo",
		}
	case path == "/keys":
		i.Fetches.Add(1)
		answer = json.RawMessage(i.Keys())
	case path == "/authorize":
		code := rand.Text()
		i.mu.Lock()
		i.codes[code] = r.URL.Query()
		i.mu.Unlock()
		http.Redirect(w, r, r.FormValue("redirect_uri")+"?"+url.Values{"code": {code}, "state": {r.FormValue("state")}}.Encode(), http.StatusFound)
	case path == "/token":
		answer = i.redeem(w, r)
	case path == "/userinfo":
		i.mu.Lock()
		answer = i.userInfo
		i.mu.Unlock()
	}
	_ = json.NewEncoder(w).Encode(answer) // The client has gone.
}

func (i *Issuer) redeem(w http.ResponseWriter, r *http.Request) Claims {
	i.mu.Lock()
	asked := i.codes[r.FormValue("code")]
	delete(i.codes, r.FormValue("code"))
	claims := Claims{"aud": asked.Get("client_id"), "nonce": asked.Get("nonce")}
	maps.Copy(claims, i.idToken)
	i.mu.Unlock()
	if oauth2.S256ChallengeFromVerifier(r.FormValue("code_verifier")) != asked.Get("code_challenge") {
		w.WriteHeader(http.StatusBadRequest)
		return Claims{"error": "invalid_grant"}
	}
	return Claims{"access_token": "access", "token_type": "Bearer", "id_token": i.Token(claims)}
}
