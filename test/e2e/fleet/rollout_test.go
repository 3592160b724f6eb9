//go:build e2e

package fleet

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

func TestPromoteAndRollBack(t *testing.T) {
	for _, signer := range []string{"the server", "a pipeline"} {
		t.Run("signed by "+signer, func(t *testing.T) {
			s, policy := newSite(t, false), t.TempDir()
			writePolicy(t, policy, "one")
			serve, sign := []string{"--policy", policy, "--key", s.key.PrivateFile, "--channel", "canary"}, []string{}
			if signer == "a pipeline" {
				serve, sign = []string{"--trust", s.key.PublicFile}, []string{"--key", s.key.PrivateFile}
			}
			server := s.serve(t, serve...)
			remit := func(code int, args ...string) string {
				t.Helper()
				result := s.remit(t, append(args, "--server", server.URL)...).Expect(t, code)
				return result.Stdout + result.Stderr
			}
			on := func(channel string) string { return served(t, server.URL, channel, s.key.Trust()) }
			for _, marker := range []string{"one", "two"} {
				if writePolicy(t, policy, marker); signer == "a pipeline" {
					out := t.TempDir()
					s.remit(t, "build", policy, "--key", s.key.PrivateFile, "--channel", "canary", "--out", out).Expect(t, 0)
					remit(0, "publish", out)
					expect(t, "promoting without a key", remit(1, "promote", "canary", "stable"), "--key")
				}
				server.Await(t, "the canary", func() error {
					if got := on("canary"); got != marker {
						return fmt.Errorf("it is %s", got)
					}
					return nil
				})
				remit(0, append([]string{"promote", "canary", "stable"}, sign...)...)
				expect(t, "stable", on("stable"), marker)
			}
			remit(0, append([]string{"rollback", "stable", "--reason", "blocks the ingress chart"}, sign...)...)
			expect(t, "the channels", on("stable")+" "+on("canary"), "one two")
			expect(t, "remit history", remit(0, "history"), "token:pipeline rollback stable/", "blocks the ingress chart", "token:pipeline promote", "token-create")

			mirror := t.TempDir()
			remit(0, "mirror", mirror, "--trust", s.key.PublicFile)
			static := httptest.NewServer(http.FileServer(http.Dir(mirror)))
			defer static.Close()
			expect(t, "the mirror", served(t, static.URL, "stable", s.key.Trust()), "one")
		})
	}
}

func TestFleetSaysWhoIsBehindAndWaits(t *testing.T) {
	s := newSite(t, false)
	server := s.serve(t, "--trust", s.key.PublicFile)
	fleet := func(args ...string) harness.Command {
		return s.remit(t, append([]string{"fleet", "stable", "--server", server.URL}, args...)...)
	}
	heartbeat := func(lastPull time.Time) {
		releases, err := api.NewClient(server.URL, "", nil).Releases(t.Context(), "stable", 1)
		check(t, err)
		active := api.ActivePolicy{Revision: releases[0].Revisions.Cluster, Channel: "stable", Sequence: releases[0].Sequence}
		report := api.AgentReport{Cluster: "prod", Agent: api.AgentStatus{Instance: "agent-0", Ready: true, Policy: active, LastContact: lastPull}}
		check(t, api.NewClient(server.URL, s.agent, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, report, nil))
	}
	check(t, s.publish(t, server.URL, "one", 1))
	heartbeat(time.Now())
	check(t, s.publish(t, server.URL, "two", 2))
	expect(t, "remit fleet", fleet().Expect(t, 0).Stdout, "prod agent-0 agent stable", "behind")
	expect(t, "the wait", fleet("--wait", "--timeout", "200ms").Expect(t, 1).Stderr, "still waiting for", "prod")

	waiting := fleet("--wait").Start(t)
	waiting.AwaitLog(t, "waiting for")
	heartbeat(time.Now())
	harness.Eventually(t, "the wait to end", func() error {
		if waiting.Running() {
			return fmt.Errorf("it says %s", waiting.Log())
		}
		return nil
	})
	if code := waiting.Stop(); code != 0 {
		t.Errorf("it exited with %d: %s", code, waiting.Log())
	}
	heartbeat(time.Now().Add(-time.Hour))
	expect(t, "an agent that cannot pull", fleet().Expect(t, 0).Stdout, "stale")
}
