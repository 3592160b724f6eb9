// Package signedtag makes and reads annotated git tags with an OpenPGP signature, as git and Flux verify them.
//
// [GenerateKey] makes a key pair, [Key.Sign] gives a tag object's text, and
// [Key.Verify] reads one back only if that key signed it. It does no I/O.
package signedtag

import (
	"bytes"
	"crypto/sha1" //nolint:gosec // Git names objects by it.
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/ProtonMail/go-crypto/openpgp"
	"github.com/ProtonMail/go-crypto/openpgp/armor"
	"github.com/ProtonMail/go-crypto/openpgp/packet"

	"github.com/remit/remit/internal/diag"
)

const (
	taggerName  = "Remit"
	taggerEmail = "remit@invalid"
)

// GenerateKey makes an Ed25519 key pair that does not expire, in ASCII armour.
func GenerateKey() (private, public []byte, err error) {
	config := &packet.Config{Algorithm: packet.PubKeyAlgoEdDSA, Curve: packet.Curve25519}
	entity, err := openpgp.NewEntity(taggerName, "", taggerEmail, config)
	if err != nil {
		return nil, nil, fmt.Errorf("generate key: %w", err)
	}
	entity.Subkeys = nil // It only signs.
	private, privateErr := armoured(openpgp.PrivateKeyType, func(w io.Writer) error { return entity.SerializePrivate(w, config) })
	public, publicErr := armoured(openpgp.PublicKeyType, entity.Serialize)
	return private, public, errors.Join(privateErr, publicErr)
}

func armoured(kind string, write func(io.Writer) error) ([]byte, error) {
	var out bytes.Buffer
	w, err := armor.Encode(&out, kind, nil)
	if err != nil {
		return nil, err
	}
	err = errors.Join(write(w), w.Close())
	return append(out.Bytes(), '\n'), err
}

// Key is a private OpenPGP key.
type Key struct{ entity *openpgp.Entity }

// ParseKey reads one armoured private key that has no passphrase.
func ParseKey(text string) (*Key, error) {
	const hint = "make one with: remit keygen --kind tag --out DIR, and name its tag.key"
	entities, err := openpgp.ReadArmoredKeyRing(strings.NewReader(text))
	if err != nil || len(entities) != 1 {
		return nil, diag.WithHint(errors.New("it is not one armoured OpenPGP key"), hint)
	}
	signing, ok := entities[0].SigningKey(time.Now())
	switch {
	case !ok:
		return nil, diag.WithHint(errors.New("it has expired, or may not sign"), hint)
	case signing.PrivateKey == nil:
		return nil, diag.WithHint(errors.New("it is a public key"), "name tag.key here; tag.pub is for the reconciler")
	case signing.PrivateKey.Encrypted:
		return nil, diag.WithHint(errors.New("it needs a passphrase"), hint)
	}
	return &Key{entities[0]}, nil
}

// Fingerprint names the key as gpg does.
func (k *Key) Fingerprint() string { return fmt.Sprintf("%X", k.entity.PrimaryKey.Fingerprint) }

// Tag is what a signed tag says.
type Tag struct {
	Name, Commit string
	// Sequence grows with each tag that the key signs, which tells an old one from a new one.
	Sequence int64
}

// Sign returns the text of a tag object. Message is one line.
func (k *Key) Sign(tag Tag, message string) (string, error) {
	signed := fmt.Sprintf("object %s\ntype commit\ntag %s\ntagger %s <%s> %d +0000\n\n%s\n\nSequence: %d\n",
		tag.Commit, tag.Name, taggerName, taggerEmail, time.Now().Unix(), message, tag.Sequence)
	var signature strings.Builder
	if err := openpgp.ArmoredDetachSign(&signature, k.entity, strings.NewReader(signed), nil); err != nil {
		return "", fmt.Errorf("sign the tag: %w", err)
	}
	return signed + signature.String() + "\n", nil
}

var tagText = regexp.MustCompile(`^(object ([0-9a-f]+)\ntype commit\ntag (.+)\ntagger .+\n\n.+\n\nSequence: (\d+)\n)(-----BEGIN PGP SIGNATURE-----\n[^-]+-----END PGP SIGNATURE-----\n)$`)

// Verify reads a tag object that [Key.Sign] made with this key. Any other text gives the zero Tag and false.
func (k *Key) Verify(object string) (Tag, bool) {
	match := tagText.FindStringSubmatch(object)
	if match == nil {
		return Tag{}, false
	}
	if _, err := openpgp.CheckArmoredDetachedSignature(openpgp.EntityList{k.entity}, strings.NewReader(match[1]), strings.NewReader(match[5]), nil); err != nil {
		return Tag{}, false
	}
	sequence, _ := strconv.ParseInt(match[4], 10, 64) // Sign wrote it.
	return Tag{Name: match[3], Commit: match[2], Sequence: sequence}, true
}

// HasID reports whether git knows a tag object by that id, in either of its hashes.
func HasID(object, id string) bool {
	stored := fmt.Appendf(nil, "tag %d\x00%s", len(object), object)
	return id == fmt.Sprintf("%x", sha1.Sum(stored)) || id == fmt.Sprintf("%x", sha256.Sum256(stored)) //nolint:gosec // Git names objects by it.
}
