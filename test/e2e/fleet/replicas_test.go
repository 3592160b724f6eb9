//go:build e2e

package fleet

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// proxy sends each request to a replica at random, whether it is alive or not.
func proxy(t *testing.T, replicas ...*harness.Server) string {
	var mu sync.Mutex
	random := rand.New(rand.NewPCG(8, 200))
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			mu.Lock()
			defer mu.Unlock()
			r.Out.URL.Scheme, r.Out.URL.Host = "http", strings.TrimPrefix(replicas[random.IntN(len(replicas))].URL, "http://")
		},
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(server.Close)
	return server.URL
}

func TestTwoReplicasLoseOneAndTheDatabase(t *testing.T) {
	s, policy, chat := newSite(t, true), harness.NewRepo(t), stage.NewChat(t)
	push := func(marker string) {
		writePolicy(t, policy.Dir, marker)
		policy.Push(t, marker)
	}
	push("one")
	args := []string{"--policy", policy.URL, "--key", s.key.PrivateFile, "--poll", "100ms", "--routing", routeTo(t, chat.URL, stage.ChatKey)}
	a, b := s.serve(t, args...), s.serve(t, args...)
	front := proxy(t, a, b)
	clients := newCrowd(t, 200, bundles.ClientOptions{Server: front, Trust: s.key.Trust()})
	clients.await(t, "one", "")
	push("two")
	clients.await(t, "two", "")

	t.Log("each notification has one sender")
	for n := range 100 {
		for range 2 {
			check(t, api.NewClient(front, s.agent, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, refusal(n), nil))
		}
	}
	if repeats := awaitTold(t, chat, 100); repeats > 0 {
		t.Errorf("%d messages were sent twice", repeats)
	}

	t.Log("one replica is killed")
	push("three")
	a.Kill()
	clients.await(t, "three", "")

	t.Log("with the database down, the other serves what it holds")
	s.postgres.Crash()
	push("four")
	b.AwaitLog(t, "background work is failing")
	expect(t, "the bundle", served(t, b.URL, "stable", s.key.Trust()), "three")
	s.postgres.Restart(t)
	a.Restart(t)
	clients.await(t, "four", "")

	builds := harness.SQL(t, s.storage[1], "SELECT COUNT(*), COUNT(DISTINCT commit_id), (SELECT COUNT(*) FROM releases) FROM builds WHERE outcome = 'published'")
	if builds != "4|4|4" {
		t.Errorf("four commits gave builds, commits and releases of %s", builds)
	}
}

func TestKeyRotationUnderLoad(t *testing.T) {
	onEachStore(t, func(t *testing.T, s *site) {
		dir, policy, next := t.TempDir(), t.TempDir(), releasetest.NewKey(t)
		signing, trusted := filepath.Join(dir, "signing.key"), filepath.Join(dir, "trusted.pub")
		replace := func(file string, texts ...[]byte) {
			harness.WriteFile(t, file+".new", string(bytes.Join(texts, nil)))
			check(t, os.Rename(file+".new", file))
		}
		replace(signing, s.key.PrivatePEM)
		replace(trusted, s.key.PublicPEM)
		writePolicy(t, policy, "0")
		args := []string{"--policy", policy, "--key", signing, "--poll", "50ms"}
		replicas := []*harness.Server{s.serve(t, args...)}
		if s.postgres != nil {
			replicas = append(replicas, s.serve(t, args...))
		}
		clients := newCrowd(t, 50, bundles.ClientOptions{Server: proxy(t, replicas...), TrustFiles: []string{trusted}})
		clients.await(t, "0", s.key.ID())

		changes := 0
		for _, step := range []struct {
			do  func()
			key string
		}{
			{func() { replace(trusted, s.key.PublicPEM, next.PublicPEM) }, s.key.ID()},
			{func() { replace(signing, next.PrivatePEM) }, next.ID()},
			{func() { replace(trusted, next.PublicPEM) }, next.ID()},
		} {
			step.do()
			for range 3 {
				changes++
				writePolicy(t, policy, fmt.Sprint(changes))
				clients.await(t, fmt.Sprint(changes), step.key)
			}
		}
		if clients.stop(); len(clients.errors) > 0 {
			t.Errorf("%d updates were refused or failed, the first with: %v", len(clients.errors), clients.errors[0])
		}
		expect(t, "a client with the old key alone", served(t, replicas[0].URL, "stable", s.key.Trust()), next.ID())
	})
}
