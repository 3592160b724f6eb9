//go:build e2e

package agent

import (
	"errors"
	"io"
	"net"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/remit/remit/test/harness"
)

// service stands in for a Kubernetes Service. As with kube-proxy, a new
// connection goes to the present endpoint, and an open one stays where it is.
type service struct {
	url      string
	endpoint atomic.Pointer[harness.Agent]
}

func newService(t *testing.T) *service {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	t.Cleanup(func() { listener.Close() })
	s := &service{url: "https://" + listener.Addr().String()}
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go s.forward(client)
		}
	}()
	return s
}

func (s *service) forward(client net.Conn) {
	defer client.Close()
	endpoint := s.endpoint.Load()
	if endpoint == nil {
		return
	}
	backend, err := net.Dial("tcp", strings.TrimPrefix(endpoint.URL, "https://"))
	if err != nil {
		return
	}
	go func() {
		defer backend.Close()
		_, _ = io.Copy(backend, client) // Either side may hang up.
	}()
	_, _ = io.Copy(client, backend)
}

// rollingRestart replaces the agent as a Deployment does, while the API server keeps its connections open.
func rollingRestart(t *testing.T, w *world) {
	s, dir := newService(t), policy(t, rule("host", "[apps/Deployment]", "",
		`violation contains {"msg": "no-host-network"} if input.review.object.spec.template.spec.hostNetwork`))
	args := []string{"--policy", dir, "--webhook-url", s.url, "--audit-interval", "0"}
	s.endpoint.Store(w.start(t, args...))
	w.namespace(t, "rolling")
	w.awaitDenial(t, deployment("rolling", "bad", "hostNetwork: true"), "no-host-network")
	underLoad(t, w, "rolling", func() {
		for range 3 {
			next := w.start(t, args...)
			old := s.endpoint.Swap(next)
			if code := old.Stop(); code != 0 || strings.Contains(old.Log(), "reviews still arrive") {
				t.Errorf("the old replica stopped with code %d:\n%s", code, old.Log())
			}
			awaitMetric(t, next, `decisions_total{decision="allowed"}`, 10)
		}
	})
}

// recovery takes away, one after the other, what an agent leans on.
func recovery(t *testing.T, w *world) {
	dir := policy(t, rule("listed", "[ConfigMap]", "",
		`violation contains {"msg": "a policy has its name"} if data.inventory.namespace["default"]["networking.k8s.io/v1"].NetworkPolicy[input.review.name]`))
	server, token := harness.StartServer(t, dir), filepath.Join(t.TempDir(), "token")
	harness.WriteFile(t, token, "not-a-token-yet")
	args := []string{"--server", server.URL, "--trust", server.Keys.Public, "--token-file", token, "--audit-interval", "0"}

	t.Log("a new token in the file needs no restart")
	agent := w.agent.StartAgent(t, args...)
	agent.AwaitLog(t, "401")
	harness.WriteFile(t, token, server.Token(t, "test", "agent"))
	agent.AwaitReady(t)

	t.Log("the inventory's lag is reported while the API server is away, and ends when it is back")
	w.RestartAPIServer(t, func() {
		awaitMetric(t, agent, "inventory_lag_seconds", 1)
		agent.AwaitLog(t, "the inventory may be stale")
	})
	back := time.Now()
	w.admin.apply(networkPolicy("default")).passes(t)
	defer w.admin.delete(pathOf(networkPolicy("default")))
	w.awaitDenial(t, configMap("default", "closed"), "a policy has its name")
	t.Logf("a change reached the inventory %s after the API server was ready", time.Since(back).Round(time.Millisecond))
	agent.Await(t, "the lag to end", func() error {
		if metric(t, agent, "inventory_lag_seconds")+metric(t, agent, `problem{component="policy"}`) > 0 {
			return errors.New("it is still reported")
		}
		return nil
	})

	t.Log("a deleted state Secret is written again, also with the server away")
	server.Kill()
	w.admin.delete(secretsPath + "remit-agent-state").passes(t)
	harness.Eventually(t, "the Secret", func() error {
		return lacking(w.admin.get(secretsPath+"remit-agent-state").text, `"bundle.tar.gz":"`, `"sequence.json":"`, `"confirmed.json":"`)
	})

	t.Log("a new Pod starts from it, and knows how old the bundle is")
	age, measured := metric(t, agent, "bundle_age_seconds"), time.Now()
	agent.Kill()
	agent = w.start(t, args...)
	least := age + time.Since(measured).Seconds()
	if got := metric(t, agent, "bundle_age_seconds"); got < least-0.1 || got > least+harness.Patience.Seconds() {
		t.Errorf("the age is %.1f s after the restart, want about %.1f s", got, least)
	}
	w.admin.try(configMap("default", "closed")).denied(t, "a policy has its name")
}
