package certs

import (
	"context"
	"crypto/x509"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

const host = "remit-agent.remit-system.svc"

var start = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

type secret map[string][]byte

func (s secret) EditSecret(_ context.Context, _ string, edit func(map[string][]byte) (bool, error)) error {
	_, err := edit(s)
	return err
}

func shared(t *testing.T, s secret, host string, now time.Time) Serving {
	t.Helper()
	serving, err := Shared(t.Context(), s, host, now)
	if err != nil {
		t.Fatal(err)
	}
	return serving
}

func verify(serving Serving, bundle []byte, host string, now time.Time) error {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	_, err := serving.Certificate.Leaf.Verify(x509.VerifyOptions{Roots: roots, DNSName: host, CurrentTime: now})
	return err
}

func TestRotationNeverServesWhatIsNotYetTrusted(t *testing.T) {
	s := secret{}
	previous := shared(t, s, host, start)
	served := map[string]bool{}
	for now := start; now.Before(start.Add(200 * 24 * time.Hour)); now = now.Add(50 * time.Minute) {
		current := shared(t, s, host, now)
		if err := verify(current, previous.CABundle, host, now); err != nil {
			t.Fatalf("at %s an API server one step behind refuses the certificate: %v", now, err)
		}
		if err := verify(previous, current.CABundle, host, now); err != nil {
			t.Fatalf("at %s a replica one step behind is refused: %v", now, err)
		}
		served[current.Certificate.Leaf.SerialNumber.String()] = true
		previous = current
	}
	if len(served) != 4 || len(s) != 2 {
		t.Errorf("served %d certificates and kept %d, want 4 and 2", len(served), len(s))
	}
}

func TestSharedRecovers(t *testing.T) {
	s := secret{"broken.pem": []byte("not a certificate")}
	shared(t, s, host, start)
	for _, step := range []struct {
		name, host string
		now        time.Time
	}{
		{"a new address", "127.0.0.1", start},
		{"a year switched off", host, start.Add(365 * 24 * time.Hour)},
	} {
		serving := shared(t, s, step.host, step.now)
		if err := verify(serving, serving.CABundle, step.host, step.now); err != nil {
			t.Errorf("after %s: %v", step.name, err)
		}
	}
	if len(s) != 1 {
		t.Errorf("the Secret holds %d entries, want only the live one", len(s))
	}
}

func TestFromDir(t *testing.T) {
	dir := t.TempDir()
	if _, err := FromDir(dir, host, start); err == nil || !strings.Contains(err.Error(), "tls.crt") {
		t.Errorf("an empty folder gave %v, want the missing file's name", err)
	}
	pair, err := generate(host, start)
	if err != nil {
		t.Fatal(err)
	}
	for _, name := range []string{"tls.crt", "tls.key"} {
		if err := os.WriteFile(filepath.Join(dir, name), pair, 0o600); err != nil {
			t.Fatal(err)
		}
	}
	serving, err := FromDir(dir, host, start)
	if err != nil {
		t.Fatal(err)
	}
	if err := verify(serving, serving.CABundle, host, start); err != nil || strings.Contains(string(serving.CABundle), "PRIVATE") {
		t.Errorf("the bundle should hold the certificate alone: %v", err)
	}
	if _, err := FromDir(dir, "other.example", start); err == nil || !strings.Contains(err.Error(), "other.example") {
		t.Errorf("the wrong host gave %v", err)
	}
	if _, err := FromDir(dir, host, start.Add(2*lifetime)); err == nil || !strings.Contains(err.Error(), "expired") {
		t.Errorf("an expired certificate gave %v", err)
	}
}
