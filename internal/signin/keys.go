package signin

import (
	"context"
	"crypto"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"

	"github.com/remit/remit/internal/diag"
)

const (
	// refreshAfter bounds how long a key that its issuer has withdrawn is still trusted.
	refreshAfter = 5 * time.Minute
	// retryAfter keeps tokens with unknown keys, which anybody can send, from making the server flood an issuer.
	retryAfter = 10 * time.Second
	// trustFor is how long fetched keys outlast an outage of their issuer.
	trustFor = 24 * time.Hour
)

// A keyring holds an issuer's public keys. It stands in for go-oidc's remote key
// set, which never forgets a withdrawn key and fetches for every bad token.
type keyring struct {
	issuer string
	// address is where the keys are. If it is empty, the issuer's discovery document says.
	address string
	// client is nil if the file itself gives the keys.
	client *http.Client

	mu             sync.Mutex
	keys           []jose.JSONWebKey
	discovered     *oidc.Provider
	fetched, tried time.Time
	failure        error         // Of the last attempt.
	fetching       chan struct{} // Closed when the last attempt has ended.
}

// parseKeys returns the public signing keys in a JSON Web Key Set.
func parseKeys(text []byte) ([]jose.JSONWebKey, error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(text, &set) != nil {
		return nil, errors.New("it is not a JSON Web Key Set")
	}
	var keys []jose.JSONWebKey
	for _, raw := range set.Keys {
		var key jose.JSONWebKey
		// RFC 7517 has a reader pass over a key that it does not understand.
		if key.UnmarshalJSON(raw) != nil || key.Use == "enc" {
			continue
		}
		if !key.IsPublic() {
			return nil, errors.New("it holds a private or a shared key")
		}
		keys = append(keys, key)
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no public signing key")
	}
	return keys, nil
}

// named returns the trusted keys that have an id, or all of them for an empty id.
func (k *keyring) named(id string, now time.Time) (keys []crypto.PublicKey) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.client != nil && now.Sub(k.fetched) > trustFor {
		return nil
	}
	for _, key := range k.keys {
		if id == "" || key.KeyID == id {
			keys = append(keys, key.Key)
		}
	}
	return keys
}

// lastFailure is nil unless the last attempt to fetch the keys failed.
func (k *keyring) lastFailure() error {
	k.mu.Lock()
	defer k.mu.Unlock()
	return k.failure
}

// refresh starts to fetch the keys, unless an attempt is under way or the last one is
// recent. The channel is closed when that attempt has ended. It is nil for keys in the file.
func (k *keyring) refresh(ctx context.Context, now time.Time, recent time.Duration) <-chan struct{} {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.failure != nil {
		recent = min(recent, retryAfter)
	}
	if k.client == nil || now.Sub(k.tried) < recent || isOpen(k.fetching) {
		return k.fetching
	}
	done := make(chan struct{})
	k.tried, k.fetching = now, done
	go func() {
		defer close(done)
		// Other requests wait for this attempt too, so it outlives the one that began it.
		keys, discovered, err := k.fetch(context.WithoutCancel(ctx))
		k.mu.Lock()
		defer k.mu.Unlock()
		if k.failure = err; err == nil {
			k.keys, k.discovered, k.fetched = keys, discovered, now
		}
	}()
	return done
}

func isOpen(done <-chan struct{}) bool {
	select {
	case <-done:
		return false
	default:
		return done != nil
	}
}

// refreshAll refreshes the keyrings side by side, and waits for them or for the end of ctx.
func refreshAll(ctx context.Context, now time.Time, recent time.Duration, rings ...*keyring) {
	var attempts []<-chan struct{}
	for _, ring := range rings {
		if done := ring.refresh(ctx, now, recent); done != nil {
			attempts = append(attempts, done)
		}
	}
	for _, done := range attempts {
		select {
		case <-done:
		case <-ctx.Done():
		}
	}
}

func (k *keyring) fetch(ctx context.Context) (keys []jose.JSONWebKey, discovered *oidc.Provider, err error) {
	address := k.address
	if address == "" {
		if discovered, address, err = k.discover(ctx); err != nil {
			return nil, nil, err
		}
	}
	text, err := k.get(ctx, address)
	if err == nil {
		keys, err = parseKeys(text)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("fetch the keys of %s: %w", k.issuer, err)
	}
	return keys, discovered, nil
}

func (k *keyring) discover(ctx context.Context) (_ *oidc.Provider, keysAddress string, _ error) {
	discovered, err := oidc.NewProvider(oidc.ClientContext(ctx, k.client), k.issuer)
	if mismatch, ok := errors.AsType[*oidc.IssuerMismatchError](err); ok {
		return nil, "", diag.WithHint(fmt.Errorf("%s calls itself %.200q", k.issuer, mismatch.Discovered), "write the issuer exactly as it does")
	}
	if err != nil {
		// The library's error holds the whole body of the answer.
		return nil, "", fmt.Errorf("read the discovery document of %s: %.300s", k.issuer, err.Error())
	}
	var document struct {
		KeysAddress string `json:"jwks_uri"`
	}
	err = discovered.Claims(&document)
	return discovered, document.KeysAddress, err
}

func (k *keyring) get(ctx context.Context, address string) ([]byte, error) {
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return nil, err
	}
	resp, err := k.client.Do(req)
	if err != nil {
		return nil, err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("%s answered %s", req.URL.Host, resp.Status)
	}
	return io.ReadAll(resp.Body)
}
