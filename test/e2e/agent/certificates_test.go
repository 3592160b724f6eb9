//go:build e2e

package agent

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/test/harness"
)

const day = 24 * time.Hour

// certificate returns a self-signed certificate for loopback and its key, valid between two offsets from now.
func certificate(t *testing.T, name string, from, until time.Duration) (certificatePEM, keyPEM string) {
	t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(t, err)
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(from), NotAfter: time.Now().Add(until),
	}
	public, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	check(t, err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(t, err)
	return string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: public})), string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}))
}

func (w *world) caBundle(t *testing.T) []byte {
	t.Helper()
	bundle, err := base64.StdEncoding.DecodeString(w.admin.get(webhookPath).items("webhooks")[0].Text("clientConfig", "caBundle"))
	check(t, err)
	return bundle
}

// served connects as the API server would, and returns the name in the agent's certificate.
func (w *world) served(t *testing.T, agent *harness.Agent) (string, error) {
	t.Helper()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(w.caBundle(t))
	connection, err := tls.Dial("tcp", strings.TrimPrefix(agent.URL, "https://"), &tls.Config{RootCAs: trusted})
	if err != nil {
		return "", err
	}
	defer connection.Close()
	return connection.ConnectionState().PeerCertificates[0].Subject.CommonName, nil
}

func certificates(t *testing.T, w *world) {
	dir, bad := policy(t, bans("one", "[ConfigMap]", "")), labelled(configMap("default", "c"), "one")
	store := func(name string, from, until time.Duration) string {
		public, private := certificate(t, name, from, until)
		return fmt.Sprintf("%s.pem: %s", name, base64.StdEncoding.EncodeToString([]byte(public+private)))
	}
	secret := func(entries ...string) {
		w.admin.delete(secretsPath + "remit-agent-tls")
		w.admin.apply("{apiVersion: v1, kind: Secret, metadata: {name: remit-agent-tls, namespace: remit-system}, data: {" + strings.Join(entries, ", ") + "}}").passes(t)
	}
	aging := store("1-aging", -80*day, 10*day)

	t.Run("one that is running out gets a successor, which is trusted before it is served", func(t *testing.T) {
		secret(aging)
		name, err := w.served(t, w.start(t, "--policy", dir))
		if trusted := strings.Count(string(w.caBundle(t)), "BEGIN"); name != "1-aging" || err != nil || trusted != 2 {
			t.Errorf("serving %q (%v), and %d are trusted", name, err, trusted)
		}
	})
	t.Run("replicas move to the successor with no failed handshake", func(t *testing.T) {
		// A certificate is backdated ten minutes, and is served when it is an hour old.
		secret(aging, store("2-next", -70*time.Minute+8*time.Second, 90*day))
		first := w.start(t, "--policy", dir)
		second := w.start(t, "--policy", dir, "--webhook-url", first.URL)
		harness.Eventually(t, "both replicas to serve it", func() error {
			one, err := w.served(t, first)
			check(t, err)
			other, err := w.served(t, second)
			check(t, err)
			w.admin.try(bad).denied(t)
			return lacking(one+other, "2-next2-next")
		})
	})
	t.Run("one on disk is reloaded", func(t *testing.T) {
		certs := t.TempDir()
		issue := func(name string) {
			public, private := certificate(t, name, -time.Hour, day)
			files{"tls.crt": public, "tls.key": private}.in(t, certs)
		}
		issue("first")
		agent := w.start(t, "--policy", dir, "--cert-dir", certs)
		w.admin.try(bad).denied(t)
		issue("renewed")
		harness.Eventually(t, "the renewed certificate", func() error {
			name, err := w.served(t, agent)
			return lacking(fmt.Sprint(name, err), "renewed<nil>")
		})
		w.admin.try(bad).denied(t)
	})
}
