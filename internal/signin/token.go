package signin

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/coreos/go-oidc/v3/oidc"
	"github.com/go-jose/go-jose/v4"
)

// algorithms are the asymmetric ones, so that a public key can never serve as a shared secret.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.ES256, jose.ES384, jose.ES512, jose.PS256, jose.PS384, jose.PS512, jose.EdDSA,
}

// Refusal says why a token or a person was not admitted.
type Refusal struct {
	// Reason tells only what the caller's own token holds, so the caller may see it.
	Reason string
	// Detail names rows and claims of the file, and is for those who run the server.
	Detail string
}

func (r *Refusal) Error() string { return r.Reason }

func refusef(format string, args ...any) *Refusal {
	return &Refusal{Reason: fmt.Sprintf(format, args...)}
}

// Unchecked is the error for a token that may be good, but whose issuer did not answer as it should.
type Unchecked struct {
	Issuer string
	// Cause may name hosts and files, and is for those who run the server.
	Cause error
}

func (u *Unchecked) Error() string {
	return fmt.Sprintf("the server got no usable answer from the issuer %s", u.Issuer)
}

// presented is what a token says of itself. None of it is trusted.
type presented struct {
	raw, keyID, issuer string
	claims             map[string]any
}

func parseToken(raw string) (presented, error) {
	signed, err := jose.ParseSignedCompact(raw, algorithms)
	if err != nil {
		return presented{}, refusef("the token is not a JWT that is signed with a public-key algorithm")
	}
	token := presented{raw: raw, keyID: signed.Signatures[0].Header.KeyID}
	if token.claims, err = decodeClaims(signed.UnsafePayloadWithoutVerification()); err != nil {
		return presented{}, refusef("the token's claims are not a JSON object")
	}
	token.issuer, _ = token.claims["iss"].(string)
	return token, nil
}

// decodeClaims keeps numbers as they were written, since a long id does not survive as a float.
func decodeClaims(raw []byte) (claims map[string]any, err error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	err = decoder.Decode(&claims)
	return claims, err
}

// errUnknownKey is returned for a token whose key is not on a keyring.
var errUnknownKey = errors.New("the key is unknown")

// verify checks a token's signature, issuer and times. It leaves the audience to the caller.
func (k *keyring) verify(ctx context.Context, token presented, now time.Time) (*oidc.IDToken, error) {
	keys := &oidc.StaticKeySet{PublicKeys: k.named(token.keyID, now)}
	if len(keys.PublicKeys) == 0 {
		return nil, errUnknownKey
	}
	config := &oidc.Config{SkipClientIDCheck: true, Now: func() time.Time { return now }}
	for _, algorithm := range algorithms {
		config.SupportedSigningAlgs = append(config.SupportedSigningAlgs, string(algorithm))
	}
	verified, err := oidc.NewVerifier(k.issuer, keys, config).Verify(ctx, token.raw)
	expired, isExpired := errors.AsType[*oidc.TokenExpiredError](err)
	switch {
	case isExpired && expired.Expiry.IsZero():
		return nil, refusef("the token never expires, and only one that does can sign in")
	case isExpired:
		return nil, refusef("the token expired at %s, and the server's time is %s", expired.Expiry.UTC().Format(time.RFC3339), now.UTC().Format(time.RFC3339))
	case err != nil:
		return nil, refusef("the token is not valid: %.200s", err.Error())
	}
	return verified, nil
}

// noKeyFor is the error for a token that none of an issuer's keyrings knows the key of.
func noKeyFor(token presented, rings ...*keyring) error {
	for _, ring := range rings {
		if err := ring.lastFailure(); err != nil {
			return &Unchecked{Issuer: ring.issuer, Cause: err}
		}
	}
	return refusef("the token is signed with the key %.64q, which is not among those that the server has for %s", token.keyID, rings[0].issuer)
}
