package bundles_test

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
)

// pullRig is a client's surroundings: a key, a state directory, and a server whose answer a test sets.
type pullRig struct {
	t       *testing.T
	key     releasetest.Key
	opts    bundles.ClientOptions
	dir     string
	handler atomic.Pointer[http.HandlerFunc]
	asked   atomic.Value // The last If-None-Match.
	errors  atomic.Value // The last error reported, as text.
}

func newPullRig(t *testing.T) *pullRig {
	r := &pullRig{t: t, key: releasetest.NewKey(t), dir: t.TempDir()}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		r.asked.Store(req.Header.Get("If-None-Match"))
		(*r.handler.Load())(w, req)
	}))
	t.Cleanup(server.Close)
	r.errors.Store("")
	r.opts = bundles.ClientOptions{
		Server: server.URL, TrustFiles: []string{r.key.PublicFile}, State: bundles.DirState(r.dir), PollInterval: 20 * time.Millisecond,
		OnError: func(err error) { r.errors.Store(err.Error()) },
	}
	return r
}

func (r *pullRig) answer(handler http.HandlerFunc) { r.handler.Store(&handler) }

func (r *pullRig) down() {
	r.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
}

func etagOf(archive []byte) string { return fmt.Sprintf(`"%x"`, sha256.Sum256(archive)) }

// offer serves an archive. Its 304 has neither an ETag nor a Content-Type.
func (r *pullRig) offer(archive []byte) {
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		if req.Header.Get("If-None-Match") == etagOf(archive) {
			w.WriteHeader(http.StatusNotModified)
			return
		}
		w.Header().Set("ETag", etagOf(archive))
		_, _ = w.Write(archive)
	})
}

func (r *pullRig) signed(marker string, sequence uint64) []byte {
	return r.key.Release(r.t, marker, "stable", sequence).Cluster
}

func (r *pullRig) client() *bundles.Client {
	client, err := bundles.NewClient(r.opts)
	releasetest.Check(r.t, err)
	return client
}

// pull requires the outcome, where "" is success, and what is enforced afterwards.
func (r *pullRig) pull(client *bundles.Client, wantErr, wantMarker string) {
	r.t.Helper()
	err := client.Pull(r.t.Context())
	if (err == nil) != (wantErr == "") || !strings.Contains(fmt.Sprint(err), wantErr) {
		r.t.Errorf("Pull = %v, want %q", err, wantErr)
	}
	if got := releasetest.Marker(r.t, client.Active()); got != wantMarker {
		r.t.Errorf("enforcing %q, want %q", got, wantMarker)
	}
}

func (r *pullRig) reported(want string) {
	r.t.Helper()
	if got := r.errors.Load().(string); !strings.Contains(got, want) {
		r.t.Errorf("reported %q, want %q", got, want)
	}
}

func (r *pullRig) run(client *bundles.Client) {
	var running sync.WaitGroup
	running.Go(func() { client.Run(r.t.Context()) })
	r.t.Cleanup(running.Wait)
}

func (r *pullRig) await(client *bundles.Client, marker string) {
	r.t.Helper()
	harness.Eventually(r.t, "the client enforces "+marker, func() error {
		if got := releasetest.Marker(r.t, client.Active()); got != marker {
			return fmt.Errorf("enforcing %q: %w", got, client.Status().Err)
		}
		return nil
	})
}

func TestClientKeepsItsBundleAndETagWhenItRefusesAnother(t *testing.T) {
	r := newPullRig(t)
	good, newer := r.signed("good", 10), r.signed("newer", 11)
	r.offer(good)
	client := r.client()
	r.pull(client, "", "good")
	flipped := bytes.Clone(newer)
	flipped[len(flipped)/2] ^= 1
	for _, tc := range []struct {
		name    string
		archive []byte
		want    error
	}{
		{"unknown key", releasetest.NewKey(t).Release(t, "bad", "stable", 11).Cluster, bundles.ErrUnknownKey},
		{"wrong scope", r.key.Release(t, "bad", "stable", 11).Forge, bundles.ErrWrongGate},
		{"wrong channel", r.key.Release(t, "bad", "canary", 11).Cluster, bundles.ErrWrongChannel},
		{"older", r.signed("bad", 9), bundles.ErrOlder},
		{"other content under the same sequence", r.signed("bad", 10), bundles.ErrOlder},
		{"a flipped bit", flipped, bundles.ErrMalformed},
		{"truncated", newer[:len(newer)/2], bundles.ErrMalformed},
		{"empty", []byte{}, bundles.ErrMalformed},
		{"too large", make([]byte, bundles.MaxArchiveBytes+1), bundles.ErrTooLarge},
	} {
		r.offer(tc.archive)
		if err := client.Pull(t.Context()); !errors.Is(err, tc.want) || !errors.Is(client.Status().Err, tc.want) {
			t.Errorf("%s: Pull = %v, want %v", tc.name, err, tc.want)
		}
		if got := releasetest.Marker(t, client.Active()); got != "good" || r.asked.Load() != etagOf(good) {
			t.Errorf("%s: enforcing %q, asked with %s", tc.name, got, r.asked.Load())
		}
	}
	r.offer(good)
	r.pull(client, "", "good")
	if status := client.Status(); status.Err != nil || status.LastContact.IsZero() {
		t.Errorf("after a bare 304 the status is %+v", status)
	}
	r.offer(newer)
	r.pull(client, "", "newer")
}

func TestClientSurvivesABrokenConnection(t *testing.T) {
	r := newPullRig(t)
	newer := r.signed("newer", 11)
	r.offer(r.signed("good", 10))
	r.pull(r.client(), "", "good")
	half := func(w http.ResponseWriter) {
		w.Header().Set("Content-Length", fmt.Sprint(len(newer)))
		_, _ = w.Write(newer[:len(newer)/2])
		w.(http.Flusher).Flush()
	}
	r.answer(func(w http.ResponseWriter, _ *http.Request) { half(w) })
	r.pull(r.client(), "cut short", "good")

	r.opts.Timeout = 100 * time.Millisecond
	r.answer(func(_ http.ResponseWriter, req *http.Request) { <-req.Context().Done() })
	r.pull(r.client(), "stalled", "good")
	r.answer(func(w http.ResponseWriter, req *http.Request) { half(w); <-req.Context().Done() })
	r.pull(r.client(), "stalled", "good")
}

func TestClientStartsFromItsSavedBundle(t *testing.T) {
	r := newPullRig(t)
	good := r.signed("good", 10)
	r.offer(good)
	r.pull(r.client(), "", "good")
	if saved := harness.ReadFile(t, filepath.Join(r.dir, "bundle.tar.gz")); saved != string(good) {
		t.Error("the saved bundle is not the signed bytes")
	}
	r.down()
	r.pull(r.client(), "502", "good")
	r.offer(r.signed("old", 9))
	r.pull(r.client(), "older", "good")

	// Each channel has its own sequence.
	r.opts.Channel = "canary"
	r.offer(r.key.Release(t, "canary", "canary", 5).Cluster)
	r.pull(r.client(), "", "canary")
}

func TestClientRemembersTheSequenceWhenEitherSavedFileIsCorrupt(t *testing.T) {
	for file, enforcing := range map[string]string{"bundle.tar.gz": "", "sequence.json": "good"} {
		t.Run(file, func(t *testing.T) {
			r := newPullRig(t)
			good := r.signed("good", 10)
			r.offer(good)
			r.pull(r.client(), "", "good")
			harness.WriteFile(t, filepath.Join(r.dir, file), "garbage")

			client := r.client()
			r.offer(r.signed("old", 9))
			r.pull(client, "older", enforcing)
			if enforcing == "" {
				r.reported("refused the saved bundle")
			}
			r.offer(good)
			r.pull(client, "", "good")
		})
	}
}

// faultyState fails while its error is set.
type faultyState struct {
	bundles.State
	loadErr, saveErr error
}

func (s *faultyState) Load(ctx context.Context) (bundles.Saved, error) {
	if s.loadErr != nil {
		return bundles.Saved{}, s.loadErr
	}
	return s.State.Load(ctx)
}

func (s *faultyState) Save(ctx context.Context, saved bundles.Saved) error {
	if s.saveErr != nil {
		return s.saveErr
	}
	return s.State.Save(ctx, saved)
}

func TestClientEnforcesOnAFullDiskAndSavesLater(t *testing.T) {
	r := newPullRig(t)
	state := &faultyState{State: r.opts.State, saveErr: errors.New("no space left on device")}
	r.opts.State = state
	r.offer(r.signed("good", 10))
	client := r.client()
	r.pull(client, "", "good")
	r.reported("no space left")
	if client.Status().Err == nil {
		t.Error("the status hides that nothing is saved")
	}
	state.saveErr = nil
	r.pull(client, "", "good")
	r.down()
	r.pull(r.client(), "502", "good")
}

func TestClientAcceptsNothingUntilItKnowsItsSequence(t *testing.T) {
	r := newPullRig(t)
	r.opts.State = &faultyState{loadErr: errors.New("unreachable")}
	r.offer(r.signed("any", 1))
	r.pull(r.client(), "load the saved bundle", "")
}

func TestClientFollowsItsTrustFiles(t *testing.T) {
	r := newPullRig(t)
	next := releasetest.NewKey(t)
	trust := func(pems ...[]byte) {
		releasetest.Check(t, atomicfile.Write(r.key.PublicFile, slices.Concat(pems...), 0o600))
	}
	r.offer(r.signed("stolen key", 1<<50))
	client := r.client()
	r.pull(client, "", "stolen key")

	trust() // Half written.
	r.pull(client, "", "stolen key")
	r.reported("still trusting the earlier keys")

	trust(next.PublicPEM)
	r.pull(client, "not trusted", "")
	r.down()
	r.pull(r.client(), "502", "")
	r.reported("refused the saved bundle")

	// The removed key's sequence no longer stands in the way.
	r.offer(next.Release(t, "new key", "stable", 20).Cluster)
	r.pull(client, "", "new key")
}

func TestRunNoticesANewKey(t *testing.T) {
	r := newPullRig(t)
	next := releasetest.NewKey(t)
	r.offer(next.Release(t, "new key", "stable", 20).Cluster)
	client := r.client()
	r.run(client)
	releasetest.Check(t, atomicfile.Write(r.key.PublicFile, next.PublicPEM, 0o600))
	r.await(client, "new key")
}

func TestAStaticFileServerIsAMirror(t *testing.T) {
	r := newPullRig(t)
	site := t.TempDir()
	releasetest.Check(t, os.MkdirAll(filepath.Join(site, "policy/bundles/stable"), 0o750))
	upload := func(archive []byte) {
		releasetest.Check(t, atomicfile.Write(filepath.Join(site, "policy/bundles/stable/cluster.tar.gz"), archive, 0o600))
	}
	r.answer(func(w http.ResponseWriter, req *http.Request) {
		w.Header().Set("Content-Encoding", "gzip") // As some servers say of any .gz file.
		http.FileServer(http.Dir(site)).ServeHTTP(w, req)
	})
	var activations atomic.Int32
	r.opts.Server += "/policy/"
	r.opts.OnActivate = func(*bundles.Bundle) { activations.Add(1) }
	upload(r.signed("first", 1))
	client := r.client()
	r.pull(client, "", "first")
	r.pull(client, "", "first")
	if activations.Load() != 1 {
		t.Errorf("one bundle without an ETag was activated %d times", activations.Load())
	}
	r.run(client)
	upload(r.signed("second", 2))
	r.await(client, "second")
}

func TestNewClientRefusesBadOptions(t *testing.T) {
	trust := releasetest.NewKey(t).Trust()
	for want, opts := range map[string]bundles.ClientOptions{
		"no key is trusted":    {Server: "http://127.0.0.1"},
		"not an http":          {Server: "remit.example.com", Trust: trust},
		"a user or password":   {Server: "http://a:b@127.0.0.1", Trust: trust},
		"not a channel name":   {Server: "http://127.0.0.1", Trust: trust, Channel: "../x"},
		"neither cluster nor ": {Server: "http://127.0.0.1", Trust: trust, Gate: "both"},
	} {
		if _, err := bundles.NewClient(opts); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("NewClient = %v, want %q", err, want)
		}
	}
}
