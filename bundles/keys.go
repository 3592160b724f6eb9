package bundles

import (
	"bytes"
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/hex"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	maxKeyFileBytes = 1 << 20
	keygenHint      = "make a key pair with: remit keygen --out DIR"
)

// SigningKey is a private ES256 key. Printing one shows only its id.
type SigningKey struct {
	id      string
	private *ecdsa.PrivateKey
}

// ID names the key in the bundles that it signs. It is a digest of the public half.
func (k *SigningKey) ID() string { return k.id }

// String returns the key's id.
func (k *SigningKey) String() string { return k.id }

// Trust returns the set that holds only this key's public half.
func (k *SigningKey) Trust() *Trust {
	return &Trust{keys: map[string]*ecdsa.PublicKey{k.id: &k.private.PublicKey}}
}

// Signer gives the key for signing something other than a bundle.
func (k *SigningKey) Signer() crypto.Signer { return k.private }

// Trust is a set of public keys, any of which may sign a bundle. It is immutable. A nil Trust is empty.
type Trust struct {
	keys map[string]*ecdsa.PublicKey
}

func (t *Trust) byID() map[string]*ecdsa.PublicKey {
	if t == nil {
		return nil
	}
	return t.keys
}

// IDs lists the keys' ids in order.
func (t *Trust) IDs() []string { return slices.Sorted(maps.Keys(t.byID())) }

// Has reports whether the key with that id is trusted.
func (t *Trust) Has(id string) bool { return t.byID()[id] != nil }

// PublicKey returns the trusted key with that id, or nil.
func (t *Trust) PublicKey(id string) crypto.PublicKey {
	if key := t.byID()[id]; key != nil {
		return key
	}
	return nil
}

// With returns the keys of both sets.
func (t *Trust) With(other *Trust) *Trust {
	both := &Trust{keys: map[string]*ecdsa.PublicKey{}}
	maps.Copy(both.keys, t.byID())
	maps.Copy(both.keys, other.byID())
	return both
}

// GenerateKey makes an ES256 key pair.
func GenerateKey() (privatePEM, publicPEM []byte, err error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, nil, fmt.Errorf("generate key: %w", err)
	}
	private, privateErr := x509.MarshalPKCS8PrivateKey(key)
	public, publicErr := x509.MarshalPKIXPublicKey(&key.PublicKey)
	if err := errors.Join(privateErr, publicErr); err != nil {
		return nil, nil, fmt.Errorf("encode key: %w", err)
	}
	return pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
		pem.EncodeToMemory(&pem.Block{Type: "PUBLIC KEY", Bytes: public}), nil
}

// ParseSigningKey reads one P-256 private key from PEM, in PKCS #8 or SEC 1 form.
func ParseSigningKey(text []byte) (*SigningKey, error) {
	blocks, err := pemBlocks(text)
	if err != nil {
		return nil, err
	}
	blocks = slices.DeleteFunc(blocks, func(b *pem.Block) bool { return !isPrivate(b) })
	switch {
	case len(blocks) == 0:
		return nil, diag.WithHint(errors.New("it holds no private key"), "sign with signing.key; signing.pub is for --trust")
	case len(blocks) > 1:
		return nil, diag.WithHint(errors.New("it holds several private keys"), "keep only the one to sign with")
	}
	private, err := x509.ParseECPrivateKey(blocks[0].Bytes)
	if err != nil {
		parsed, _ := x509.ParsePKCS8PrivateKey(blocks[0].Bytes) // A failure leaves private nil.
		private, _ = parsed.(*ecdsa.PrivateKey)
	}
	if private == nil || private.Curve != elliptic.P256() {
		return nil, diag.WithHint(errors.New("it is not an unencrypted ES256 (P-256) private key"), keygenHint)
	}
	id, err := keyID(&private.PublicKey)
	if err != nil {
		return nil, err
	}
	return &SigningKey{id: id, private: private}, nil
}

// ParseTrust reads public keys from PEM. Each text holds one or more.
func ParseTrust(texts ...[]byte) (*Trust, error) {
	if len(texts) == 0 {
		return nil, errNoTrust
	}
	trust := &Trust{keys: map[string]*ecdsa.PublicKey{}}
	for _, text := range texts {
		blocks, err := pemBlocks(text)
		if err != nil {
			return nil, err
		}
		for _, block := range blocks {
			if err := trust.add(block); err != nil {
				return nil, err
			}
		}
	}
	return trust, nil
}

var errNoTrust = diag.WithHint(errors.New("no key is trusted"), "pass the signer's public key: --trust signing.pub")

func (t *Trust) add(block *pem.Block) error {
	if isPrivate(block) {
		return diag.WithHint(errors.New("it holds a private key"), "trust signing.pub, and keep signing.key where bundles are signed")
	}
	parsed, _ := x509.ParsePKIXPublicKey(block.Bytes) // A failure leaves public nil.
	public, _ := parsed.(*ecdsa.PublicKey)
	if public == nil || public.Curve != elliptic.P256() {
		return diag.WithHint(errors.New("it is not an ES256 (P-256) public key"), keygenHint)
	}
	id, err := keyID(public)
	if err != nil {
		return err
	}
	t.keys[id] = public
	return nil
}

// LoadSigningKey is [ParseSigningKey] on a file.
func LoadSigningKey(path string) (*SigningKey, error) {
	text, err := readKeyFile(path)
	if err != nil {
		return nil, diag.WithHint(fmt.Errorf("signing key: %w", err), keygenHint)
	}
	key, err := ParseSigningKey(text)
	if err != nil {
		return nil, fmt.Errorf("signing key %s: %w", path, err)
	}
	return key, nil
}

// LoadTrust is [ParseTrust] on files.
func LoadTrust(paths ...string) (*Trust, error) {
	if len(paths) == 0 {
		return nil, errNoTrust
	}
	var all *Trust
	for _, path := range paths {
		text, err := readKeyFile(path)
		if err != nil {
			return nil, diag.WithHint(fmt.Errorf("trusted key: %w", err), "name the signing.pub that remit keygen wrote")
		}
		trust, err := ParseTrust(text)
		if err != nil {
			return nil, fmt.Errorf("trusted key %s: %w", path, err)
		}
		all = all.With(trust)
	}
	return all, nil
}

func readKeyFile(path string) ([]byte, error) {
	text, err := readAtMost(path, maxKeyFileBytes+1)
	if len(text) > maxKeyFileBytes {
		return nil, fmt.Errorf("%s is over %d MiB", path, maxKeyFileBytes>>20)
	}
	return text, redact.FileError(err)
}

func readAtMost(path string, limit int64) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}

func isPrivate(block *pem.Block) bool { return strings.HasSuffix(block.Type, "PRIVATE KEY") }

func keyID(public *ecdsa.PublicKey) (string, error) {
	der, err := x509.MarshalPKIXPublicKey(public)
	if err != nil {
		return "", fmt.Errorf("encode key: %w", err)
	}
	sum := sha256.Sum256(der)
	return hex.EncodeToString(sum[:8]), nil
}

// pemBlocks reads PEM as people save, paste and concatenate it. A damaged block is an error, never skipped.
func pemBlocks(raw []byte) ([]*pem.Block, error) {
	text, err := yamldoc.Text(raw)
	if err != nil {
		return nil, diag.WithHint(errors.New("it is not a PEM file"), keygenHint)
	}
	const begin = "-----BEGIN "
	var blocks []*pem.Block
	for _, part := range strings.Split(string(text), begin)[1:] {
		var tidy bytes.Buffer
		for line := range strings.Lines(begin + part) {
			if line = strings.Trim(line, " \t\n\ufeff\u00a0"); line != "" {
				tidy.WriteString(line + "\n")
			}
		}
		block, _ := pem.Decode(tidy.Bytes())
		if block == nil {
			return nil, diag.WithHint(fmt.Errorf("its PEM block %d is damaged", len(blocks)+1), "copy the key again, from its BEGIN line to its END line")
		}
		blocks = append(blocks, block)
	}
	if len(blocks) == 0 {
		return nil, diag.WithHint(errors.New("it holds no PEM key"), keygenHint)
	}
	return blocks, nil
}
