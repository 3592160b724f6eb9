// Package certs provides the webhook's serving certificate and the bundle with
// which the API server verifies it.
//
// [Shared] makes and rotates certificates in a Secret that all replicas use. A
// new one is trusted for an hour before anyone serves it, so no request fails
// during a rotation. [FromDir] reads one that something else keeps up to date.
package certs

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"net"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/remit/remit/internal/diag"
)

// SecretName is the Secret that [Shared] keeps.
const SecretName = "remit-agent-tls"

const (
	lifetime    = 90 * 24 * time.Hour
	renewBefore = 30 * 24 * time.Hour
	settle      = time.Hour        // From a certificate's making to its use.
	backdate    = 10 * time.Minute // For an API server whose clock is behind.
	maxKept     = 8
)

// Serving is a certificate and what vouches for it.
type Serving struct {
	Certificate tls.Certificate
	CABundle    []byte
}

type secretEditor interface {
	EditSecret(ctx context.Context, name string, edit func(map[string][]byte) (bool, error)) error
}

// Shared returns the certificate to serve for host now, and first makes one if it is time to.
func Shared(ctx context.Context, secrets secretEditor, host string, now time.Time) (Serving, error) {
	var serving Serving
	err := secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		before := maps.Clone(data)
		kept := usable(data, now)
		if !slices.ContainsFunc(kept, func(c tls.Certificate) bool { return covers(c, host) && c.Leaf.NotAfter.Sub(now) > renewBefore }) {
			pair, err := generate(host, now)
			if err != nil {
				return false, fmt.Errorf("make a certificate for %s: %w", host, err)
			}
			data[now.UTC().Format("20060102T150405")+"-"+rand.Text()[:4]+".pem"] = pair
			kept = usable(data, now)
		}
		serving = choose(kept, host, now)
		return !maps.EqualFunc(before, data, bytes.Equal), nil
	})
	return serving, err
}

// usable deletes what is unreadable, expired or surplus from data and returns the rest, oldest first.
func usable(data map[string][]byte, now time.Time) []tls.Certificate {
	var kept []tls.Certificate
	for _, name := range slices.Backward(slices.Sorted(maps.Keys(data))) {
		c, err := tls.X509KeyPair(data[name], data[name])
		if err != nil || !now.Before(c.Leaf.NotAfter) || len(kept) == maxKept {
			delete(data, name)
			continue
		}
		kept = append(kept, c)
	}
	slices.Reverse(kept)
	return kept
}

// choose serves the newest certificate that has settled, or else the oldest.
func choose(kept []tls.Certificate, host string, now time.Time) Serving {
	var serving Serving
	for _, c := range kept {
		serving.CABundle = append(serving.CABundle, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Leaf.Raw})...)
		settled := now.Sub(c.Leaf.NotBefore) >= backdate+settle
		if covers(c, host) && (settled || serving.Certificate.Leaf == nil) {
			serving.Certificate = c
		}
	}
	return serving
}

func covers(c tls.Certificate, host string) bool { return c.Leaf.VerifyHostname(host) == nil }

// generate returns a self-signed certificate followed by its key, in PEM.
func generate(host string, now time.Time) ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:     pkix.Name{CommonName: "remit-agent"},
		NotBefore:   now.Add(-backdate),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
	}
	if ip := net.ParseIP(host); ip != nil {
		template.IPAddresses = []net.IP{ip}
	} else {
		template.DNSNames = []string{host}
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return nil, err
	}
	return append(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...), nil
}

// FromDir reads tls.crt, tls.key and, if present, ca.crt, as cert-manager writes them.
func FromDir(dir, host string, now time.Time) (Serving, error) {
	c, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	if err != nil {
		return Serving{}, diag.WithHint(fmt.Errorf("read the certificate in %s: %w", dir, err),
			"put tls.crt and tls.key there, or leave --cert-dir out and the agent makes its own")
	}
	if err := c.Leaf.VerifyHostname(host); err != nil {
		return Serving{}, diag.WithHint(fmt.Errorf("the certificate in %s does not fit: %w", dir, err), "issue it for "+host)
	}
	if now.After(c.Leaf.NotAfter) {
		return Serving{}, diag.WithHint(fmt.Errorf("the certificate in %s expired at %s", dir, c.Leaf.NotAfter.Format(time.RFC3339)), "renew it")
	}
	bundle, err := os.ReadFile(filepath.Join(dir, "ca.crt"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return Serving{}, fmt.Errorf("read the certificate's issuer: %w", err)
	}
	if len(bundle) == 0 {
		bundle = pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: c.Certificate[len(c.Certificate)-1]})
	}
	return Serving{Certificate: c, CABundle: bundle}, nil
}
