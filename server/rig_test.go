package server

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

var check = releasetest.Check

// rig is a server running in the test's own process.
type rig struct {
	*Server
	t    *testing.T
	key  releasetest.Key
	stop func()
	logs *logBuffer
}

type logBuffer struct {
	mu   sync.Mutex
	text bytes.Buffer
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}

// newStorage is SQLite, or PostgreSQL under the e2e tag.
func newStorage(t *testing.T) Storage {
	return Storage{DataDir: t.TempDir(), Database: harness.Database(t)}
}

func start(t *testing.T, key releasetest.Key, config Config) *rig {
	t.Helper()
	r := &rig{t: t, key: key, logs: &logBuffer{}}
	config.Listen = cmp.Or(config.Listen, "127.0.0.1:0")
	if config.Storage == (Storage{}) {
		config.Storage = newStorage(t)
	}
	config.Log = slog.New(slog.NewTextHandler(r.logs, nil))
	ctx, cancel := context.WithCancel(context.Background())
	var err error
	r.Server, err = Open(ctx, config)
	if err != nil {
		cancel()
		t.Fatal(err)
	}
	ended := make(chan error)
	go func() { ended <- r.Run(ctx) }()
	r.stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; err != nil {
			t.Errorf("Run = %v", err)
		}
	})
	t.Cleanup(func() {
		if r.stop(); t.Failed() {
			t.Log(r.logs)
		}
	})
	return r
}

// startFollowing serves a policy to anybody.
func startFollowing(t *testing.T, config Config) *rig {
	t.Helper()
	key := releasetest.NewKey(t)
	config.KeyFile, config.AnonymousRead, config.Poll, config.TestBudget = key.PrivateFile, true, 50*time.Millisecond, time.Minute
	return start(t, key, config)
}

// startForUploads starts a server that holds only a public key.
func startForUploads(t *testing.T, config Config) *rig {
	t.Helper()
	key := releasetest.NewKey(t)
	config.TrustFiles = []string{key.PublicFile}
	return start(t, key, config)
}

// restart keeps the data. It keeps the port only if the test named one, since a port that was given up may be taken meanwhile.
func (r *rig) restart() *rig {
	r.t.Helper()
	r.stop()
	http.DefaultClient.CloseIdleConnections()
	return start(r.t, r.key, r.config)
}

func policyDir(t *testing.T, marker string) string {
	dir := t.TempDir()
	writeMarker(t, dir, marker)
	return dir
}

func writeMarker(t *testing.T, dir, marker string) {
	harness.WriteFile(t, filepath.Join(dir, releasetest.RuleFile), releasetest.Rule(marker))
}

func (r *rig) admin() *Admin {
	r.t.Helper()
	admin, err := OpenAdmin(r.t.Context(), r.config.Storage)
	check(r.t, err)
	r.t.Cleanup(func() { admin.Close() })
	return admin
}

func (r *rig) token(name string, role api.Role, cluster ...string) string {
	r.t.Helper()
	secret, err := r.admin().CreateToken(r.t.Context(), api.Token{Name: name, Role: role, Cluster: strings.Join(cluster, "")})
	check(r.t, err)
	return secret
}

func (r *rig) api(token string) *api.Client { return api.NewClient(r.URL(), token, nil) }

type answer struct {
	status int
	header http.Header
	body   string
}

// request takes its headers as "Name: value".
func (r *rig) request(method, path, body string, headers ...string) answer {
	req, err := http.NewRequestWithContext(r.t.Context(), method, r.URL()+path, strings.NewReader(body))
	if err != nil {
		return answer{body: err.Error()}
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return answer{body: err.Error()}
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body) // A short body fails the caller's comparison.
	return answer{resp.StatusCode, resp.Header, string(text)}
}

func bearer(token string) string { return "Authorization: Bearer " + token }

// serving returns the marker in a channel's cluster bundle, or else the server's answer.
func (r *rig) serving(channel string, headers ...string) string {
	got := r.request(http.MethodGet, "/bundles/"+channel+"/cluster.tar.gz", "", headers...)
	if got.status != http.StatusOK {
		return fmt.Sprint(got.status, " ", got.body)
	}
	bundle, err := bundles.Open([]byte(got.body), bundles.Expect{Trust: r.key.Trust(), Gate: bundles.GateCluster, Channel: channel})
	if err != nil {
		return err.Error()
	}
	return releasetest.Marker(r.t, bundle)
}

func (r *rig) awaitText(what, want string, text func() string) {
	r.t.Helper()
	harness.Eventually(r.t, what+" shows "+want, func() error {
		if got := text(); !strings.Contains(got, want) {
			return fmt.Errorf("it is %.2000q", got)
		}
		return nil
	})
}

func (r *rig) awaitServing(channel, marker string) {
	r.t.Helper()
	r.awaitText(channel, marker, func() string { return r.serving(channel) })
}

func (r *rig) awaitPage(path, want string) {
	r.t.Helper()
	r.awaitText(path, want, func() string { return r.request(http.MethodGet, path, "").body })
}

func (r *rig) awaitLog(want string) {
	r.t.Helper()
	r.awaitText("the log", want, r.logs.String)
}

func (r *rig) releases() []api.Release {
	r.t.Helper()
	releases, err := r.db.Releases(r.t.Context(), "", 100)
	check(r.t, err)
	return releases
}

// upload publishes a marker as a pipeline would.
func (r *rig) upload(token, marker, channel string, sequence uint64) api.Release {
	r.t.Helper()
	release, err := r.api(token).Publish(r.t.Context(), api.Upload{Archives: r.key.Release(r.t, marker, channel, sequence)})
	check(r.t, err)
	return release
}
