package archive

import (
	"crypto/ecdsa"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/lestrrat-go/jwx/v3/jwa"
	"github.com/lestrrat-go/jwx/v3/jws"
	"github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/util"
)

const signatureName = ".signatures.json"

type signatureFile struct {
	Signatures []string `json:"signatures"`
}

// claims is the payload of the signature's token.
type claims struct {
	Files []bundle.FileInfo `json:"files"`
	Scope string            `json:"scope"`
}

// digest hashes a file as OPA does: JSON by its value, the rest by its bytes.
func digest(name string, content []byte) (string, error) {
	var value any = content
	if bundle.IsStructuredDoc(name) {
		value = nil
		if err := util.UnmarshalJSON(content, &value); err != nil {
			return "", fmt.Errorf("%q is not JSON: %w", name, err)
		}
	}
	hasher, err := bundle.NewSignatureHasher(bundle.SHA256)
	if err != nil {
		return "", err
	}
	sum, err := hasher.HashFile(value)
	return hex.EncodeToString(sum), err
}

func sign(files map[string][]byte, scope, keyID string, key *ecdsa.PrivateKey) ([]byte, error) {
	signed := claims{Scope: scope}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sum, err := digest(name, files[name])
		if err != nil {
			return nil, err
		}
		signed.Files = append(signed.Files, bundle.NewFile(name, sum, bundle.SHA256.String()))
	}
	payload, err := json.Marshal(signed)
	if err != nil {
		return nil, err
	}
	headers := jws.NewHeaders()
	if err := headers.Set(jws.KeyIDKey, keyID); err != nil {
		return nil, err
	}
	token, err := jws.Sign(payload, jws.WithKey(jwa.ES256(), key, jws.WithProtectedHeaders(headers)))
	if err != nil {
		return nil, fmt.Errorf("sign bundle: %w", err)
	}
	return json.Marshal(signatureFile{Signatures: []string{string(token)}})
}

// verify returns what a trusted key has signed, and that key's id. The
// algorithm is always ES256, whatever the token says of itself.
func verify(raw []byte, keys map[string]*ecdsa.PublicKey) (claims, string, error) {
	var file struct {
		Signatures [2]string `json:"signatures"` // An array, so that a long list costs no memory.
	}
	if json.Unmarshal(raw, &file) != nil || file.Signatures[0] == "" || file.Signatures[1] != "" {
		return claims{}, "", refuse(ErrUnsigned, "%s does not hold exactly one signature", signatureName)
	}
	token := file.Signatures[0]
	keyID := keyIDOf(token)
	key, trusted := keys[keyID]
	if !trusted {
		return claims{}, "", refuse(ErrUnknownKey, "signed by %.64q, trusted: %s", keyID, strings.Join(slices.Sorted(maps.Keys(keys)), ", "))
	}
	payload, err := jws.Verify([]byte(token), jws.WithKey(jwa.ES256(), key), jws.WithCompact())
	if err != nil {
		return claims{}, "", refuse(ErrAltered, "the signature was not made by key %s", keyID)
	}
	var signed claims
	if err := json.Unmarshal(payload, &signed); err != nil {
		return claims{}, "", refuse(ErrMalformed, "%s: %v", signatureName, err)
	}
	return signed, keyID, nil
}

// keyIDOf returns the key that a token claims to be signed by, or "".
func keyIDOf(token string) string {
	const maxHeader = 1 << 10
	encoded, _, _ := strings.Cut(token, ".")
	raw, err := base64.RawURLEncoding.DecodeString(encoded)
	var header struct {
		KeyID string `json:"kid"`
	}
	if err != nil || len(raw) > maxHeader || json.Unmarshal(raw, &header) != nil {
		return ""
	}
	return header.KeyID
}

// checkNames requires that files are the ones that were signed, no more and no fewer.
func (c claims) checkNames(files map[string][]byte) error {
	signed := make(map[string]bool, len(c.Files))
	for _, f := range c.Files {
		signed[f.Name] = true
		if _, present := files[f.Name]; !present {
			return refuse(ErrAltered, "%q is missing", f.Name)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		if !signed[name] {
			return refuse(ErrAltered, "%.200q was added after signing", name)
		}
	}
	return nil
}

// checkDigests compares the files that selected picks with their signed digests.
func (c claims) checkDigests(files map[string][]byte, selected func(name string) bool) error {
	for _, f := range c.Files {
		if !selected(f.Name) {
			continue
		}
		if sum, err := digest(f.Name, files[f.Name]); err != nil || sum != f.Hash {
			return refuse(ErrAltered, "%q was changed after signing", f.Name)
		}
	}
	return nil
}
