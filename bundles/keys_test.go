package bundles_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/text/encoding/unicode"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/releasetest"
)

func TestKeysAreReadHoweverTheyWereSaved(t *testing.T) {
	key := releasetest.NewKey(t)
	for name, save := range map[string]func(string) string{
		"as written":       func(s string) string { return s },
		"CRLF":             func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") },
		"BOM":              func(s string) string { return "\ufeff" + s },
		"indented":         func(s string) string { return "  " + strings.ReplaceAll(s, "\n", "\n  ") },
		"no final newline": strings.TrimSpace,
		"under a comment":  func(s string) string { return "# the policy key\n" + s },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(s)
			return s
		},
	} {
		private, err := bundles.ParseSigningKey([]byte(save(string(key.PrivatePEM))))
		if err != nil || private.ID() != key.ID() {
			t.Errorf("%s: private key %v, %v; want %s", name, private, err, key.ID())
		}
		trust, err := bundles.ParseTrust([]byte(save(string(key.PublicPEM))))
		if err != nil || !slices.Equal(trust.IDs(), []string{key.ID()}) {
			t.Errorf("%s: trust %v, %v; want %s", name, trust.IDs(), err, key.ID())
		}
	}
}

func TestOneFileTrustsSeveralKeys(t *testing.T) {
	a, b := releasetest.NewKey(t), releasetest.NewKey(t)
	trust, err := bundles.ParseTrust([]byte(strings.TrimSpace(string(a.PublicPEM)) + string(b.PublicPEM)))
	if err != nil || !trust.Has(a.ID()) || !trust.Has(b.ID()) {
		t.Errorf("trust %v, %v", trust.IDs(), err)
	}
}

func TestWrongKeysAreRefusedWithoutBeingQuoted(t *testing.T) {
	key := releasetest.NewKey(t)
	p384, err := ecdsa.GenerateKey(elliptic.P384(), rand.Reader)
	releasetest.Check(t, err)
	der, err := x509.MarshalECPrivateKey(p384)
	releasetest.Check(t, err)
	sign := func(text []byte) error { _, err := bundles.ParseSigningKey(text); return err }
	trust := func(text []byte) error { _, err := bundles.ParseTrust(text); return err }
	secret := strings.Split(string(key.PrivatePEM), "\n")[1]
	for want, err := range map[string]error{
		"holds no private key": sign(key.PublicPEM),
		"several private keys": sign(slices.Concat(key.PrivatePEM, key.PrivatePEM)),
		"ES256":                sign(pem.EncodeToMemory(&pem.Block{Type: "EC PRIVATE KEY", Bytes: der})),
		"holds a private key":  trust(key.PrivatePEM),
		"holds no PEM key":     trust(nil),
		"block 2 is damaged":   trust(slices.Concat(key.PublicPEM, key.PublicPEM[:60])),
	} {
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), secret) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if printed := fmt.Sprintf("%+v", key.SigningKey); printed != key.ID() {
		t.Errorf("a key prints as %q", printed)
	}
}

func TestNextSequence(t *testing.T) {
	now := time.UnixMilli(5000)
	for after, want := range map[uint64]uint64{0: 5000, 4999: 5000, 5000: 5001, 9000: 9001} {
		if got := bundles.NextSequence(now, after); got != want {
			t.Errorf("NextSequence(5000 ms, %d) = %d, want %d", after, got, want)
		}
	}
}
