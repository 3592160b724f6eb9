package server

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

const stableCluster = "/bundles/stable/cluster.tar.gz"

func TestConditionalRequests(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	r.upload(r.token("ci", api.RolePublisher), "first", "stable", 10)
	first := r.request(http.MethodGet, stableCluster, "")
	if got := first.header.Get("Content-Type"); got != "application/vnd.openpolicyagent.bundles" {
		t.Errorf("Content-Type %q would stop OPA from long polling", got)
	}
	etag := first.header.Get("ETag")
	for tags, want := range map[string]int{
		etag: 304, "W/" + etag: 304, `"x", ` + etag: 304,
		`"11-ab"`: 304, // From a replica that is ahead of this one.
		`"9-ab"`:  200, `"10-ab"`: 200, `"99"`: 200, "": 200,
	} {
		if got := r.request(http.MethodGet, stableCluster, "", "If-None-Match: "+tags); got.status != want {
			t.Errorf("If-None-Match %s: %d, want %d", tags, got.status, want)
		}
	}
	for _, path := range []string{"/bundles/other/cluster.tar.gz", "/bundles/stable/other.tar.gz", "/other"} {
		if got := r.request(http.MethodGet, path, ""); got.status != http.StatusNotFound || !strings.Contains(got.body, `"error"`) {
			t.Errorf("%s: %+v", path, got)
		}
	}
}

func TestLongPollsEndWithAReleaseATimeoutOrShutdown(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	token := r.token("ci", api.RolePublisher)
	r.upload(token, "first", "stable", 10)
	poll := func(prefer string) <-chan answer {
		etag := r.request(http.MethodHead, stableCluster, "").header.Get("ETag")
		answered := make(chan answer, 1)
		go func() {
			answered <- r.request(http.MethodGet, stableCluster, "", "If-None-Match: "+etag, "Prefer: "+prefer)
		}()
		return answered
	}

	began := time.Now()
	if got := <-poll("wait=1"); got.status != http.StatusNotModified || time.Since(began) < time.Second {
		t.Errorf("a poll of one second gave %d after %s", got.status, time.Since(began))
	}

	waiting := poll("modes=snapshot,delta;wait=300")
	r.awaitPage("/metrics", "remit_long_polls 1")
	r.upload(token, "elsewhere", "canary", 11)
	r.upload(token, "second", "stable", 12)
	if got := <-waiting; got.status != http.StatusOK || !strings.HasPrefix(got.header.Get("ETag"), `"12-`) {
		t.Errorf("a release gave %d with %s", got.status, got.header.Get("ETag"))
	}

	waiting = poll("wait=99999999999999999999")
	r.awaitPage("/metrics", "remit_long_polls 1")
	r.stop()
	if got := <-waiting; got.status != http.StatusNotModified {
		t.Errorf("shutdown gave %+v", got)
	}
}

func TestRevokingATokenEndsItsLongPollAndNoOther(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	publisher, agent := r.token("ci", api.RolePublisher), r.token("edge", api.RoleAgent)
	r.upload(publisher, "first", "stable", 1)
	r = r.restart() // It now knows both tokens from the start.
	poll := func(token string) <-chan answer {
		answered := make(chan answer, 1)
		go func() {
			const path = "/bundles/stable/cluster.tar.gz"
			etag := r.request(http.MethodHead, path, "", bearer(token)).header.Get("ETag")
			answered <- r.request(http.MethodGet, path, "", bearer(token), "If-None-Match: "+etag, "Prefer: wait=25")
		}()
		return answered
	}
	revoked, kept := poll(agent), poll(publisher)
	r.awaitText("the metrics", "remit_long_polls 2", func() string { return r.request(http.MethodGet, "/metrics", "", bearer(publisher)).body })
	check(t, r.admin().RevokeToken(t.Context(), "edge"))
	if got := <-revoked; got.status != http.StatusUnauthorized {
		t.Errorf("the revoked token got %+v", got)
	}
	r.upload(publisher, "second", "stable", 2)
	if got := <-kept; got.status != http.StatusOK {
		t.Errorf("the other token got %d", got.status)
	}
}

func TestUploadsThatAreRefused(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{AnonymousRead: true})
	token := r.token("ci", api.RolePublisher)
	good, newer := r.key.Release(t, "good", "stable", 10), r.key.Release(t, "newer", "stable", 11)
	for range 2 {
		release, err := r.api(token).Publish(t.Context(), api.Upload{Archives: good})
		if err != nil || release.Sequence != 10 || release.Actor != "token:ci" {
			t.Fatalf("Publish = %+v, %v", release, err)
		}
	}
	for _, tc := range []struct {
		archives api.Archives
		status   int
		want     string
	}{
		{releasetest.NewKey(t).Release(t, "bad", "stable", 11), 422, "not trusted"},
		{api.Archives{Cluster: newer.Cluster}, 422, "forge.tar.gz: not a readable bundle"},
		{api.Archives{Cluster: newer.Forge, Forge: newer.Cluster}, 422, "another scope"},
		{api.Archives{Cluster: newer.Cluster, Forge: good.Forge}, 422, "different releases"},
		{r.key.Release(t, "bad", "stable", 9), 409, "already has a newer release"},
		{r.key.Release(t, "bad", "stable", 10), 409, "already has a newer release"},
		{r.key.Release(t, "bad", "stable", bundles.NextSequence(time.Now().Add(time.Hour), 0)), 422, "ahead of the server's clock"},
	} {
		_, err := r.api(token).Publish(t.Context(), api.Upload{Archives: tc.archives})
		if api.Status(err) != tc.status || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("Publish = %d %v, want %d %q", api.Status(err), err, tc.status, tc.want)
		}
	}
	if got := r.serving("stable"); got != "good" || len(r.releases()) != 1 {
		t.Errorf("serving %s, of %d releases", got, len(r.releases()))
	}
}

func TestTakesAStockOPAsStatus(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	const report = `{"labels": {"id": "opa-1", "version": "1.17.0", "cluster": "somebody-else"}, "metrics": {"prometheus": {}}, "bundles": {
		"cluster": {"name": "cluster", "active_revision": "0123456789abcdef0123456789abcdef", "code": "bundle_error", "message": "scope mismatch",
			"last_successful_activation": "2026-01-02T03:04:05Z", "errors": [{}], "http_code": 401},
		"unrelated": {"name": "unrelated", "active_revision": "v1", "last_successful_activation": "2026-01-02T03:04:05Z"}}}`
	agent := bearer(r.token("edge", api.RoleAgent))
	for _, path := range []string{"/status", "/status/", "/status/partition"} {
		if got := r.request(http.MethodPost, path, report, agent); got.status != http.StatusOK {
			t.Errorf("%s: %+v", path, got)
		}
	}
	members, err := r.db.Members(t.Context())
	check(t, err)
	if len(members) != 1 || members[0].Cluster != "edge" || members[0].Instance != "opa-1" || members[0].Error != "scope mismatch" {
		t.Errorf("members: %+v", members)
	}
	for _, body := range []string{"", "{}", "[]", `{"labels": {"id": "a"}, "bundles": {"b": 1}}`} {
		if got := r.request(http.MethodPost, "/status", body, agent); got.status != http.StatusBadRequest {
			t.Errorf("%q: %+v", body, got)
		}
	}
}

func TestServesTLS(t *testing.T) {
	t.Parallel()
	donor := httptest.NewTLSServer(nil) // Lends its certificate for 127.0.0.1.
	donor.Close()
	certificate, dir := donor.TLS.Certificates[0], t.TempDir()
	der, err := x509.MarshalPKCS8PrivateKey(certificate.PrivateKey)
	check(t, err)
	config := Config{TLSCert: filepath.Join(dir, "tls.crt"), TLSKey: filepath.Join(dir, "tls.key"), AnonymousRead: true}
	harness.WriteFile(t, config.TLSCert, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate.Certificate[0]})))
	harness.WriteFile(t, config.TLSKey, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: der})))
	r := startForUploads(t, config)

	roots := x509.NewCertPool()
	roots.AddCert(donor.Certificate())
	client := &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	if _, err := api.NewClient(r.URL(), "", client).Channels(t.Context()); err != nil || !strings.HasPrefix(r.URL(), "https://") {
		t.Errorf("%s: %v", r.URL(), err)
	}
}
