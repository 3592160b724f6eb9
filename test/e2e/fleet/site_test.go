//go:build e2e

package fleet

import (
	"context"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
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

// site is a database, a key and the tokens for it.
type site struct {
	postgres         *harness.Postgres // Nil for SQLite.
	storage          []string
	key              releasetest.Key
	publisher, agent string
}

func newSite(t *testing.T, onPostgres bool) *site {
	s := &site{key: releasetest.NewKey(t), storage: []string{"--data", t.TempDir()}}
	if onPostgres {
		s.postgres = harness.StartPostgres(t)
		s.storage = []string{"--database", s.postgres.NewDatabase(t)}
	}
	token := func(name, role string) string {
		return strings.TrimSpace(s.remit(t, append([]string{"token", "create", name, "--role", role}, s.storage...)...).Expect(t, 0).Stdout)
	}
	s.publisher, s.agent = token("pipeline", "publisher"), token("prod", "agent")
	return s
}

func onEachStore(t *testing.T, test func(*testing.T, *site)) {
	t.Run("SQLite", func(t *testing.T) { test(t, newSite(t, false)) })
	t.Run("PostgreSQL", func(t *testing.T) { test(t, newSite(t, true)) })
}

func (s *site) remit(t *testing.T, args ...string) harness.Command {
	return harness.Remit(t, args...).With("REMIT_DATABASE_PASSWORD="+harness.PostgresPassword, "REMIT_TOKEN="+s.publisher, "TMPDIR="+t.TempDir())
}

func (s *site) serve(t *testing.T, args ...string) *harness.Server {
	address := harness.FreeAddr(t)
	server := &harness.Server{URL: "http://" + address, Command: s.remit(t, slices.Concat([]string{"serve", "--listen", address, "--anonymous-read"}, s.storage, args)...)}
	server.Restart(t)
	return server
}

func (s *site) publish(t *testing.T, url, marker string, sequence uint64) error {
	_, err := api.NewClient(url, s.publisher, nil).Publish(t.Context(), api.Upload{Archives: s.key.Release(t, marker, "stable", sequence)})
	return err
}

// served returns the marker that a new client gets from a channel.
func served(t *testing.T, url, channel string, trust *bundles.Trust) string {
	t.Helper()
	client, err := bundles.NewClient(bundles.ClientOptions{Server: url, Channel: channel, Trust: trust})
	check(t, err)
	if err := client.Pull(t.Context()); err != nil {
		return err.Error()
	}
	return releasetest.Marker(t, client.Active())
}

func expect(t *testing.T, what, got string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(strings.Join(strings.Fields(got), " "), part) {
			t.Errorf("%s lacks %q:\n%s", what, part, got)
		}
	}
}

func writePolicy(t *testing.T, dir, marker string) {
	harness.WriteFile(t, filepath.Join(dir, releasetest.RuleFile), releasetest.Rule(marker))
}

// crowd is many clients that long-poll.
type crowd struct {
	clients []*bundles.Client
	mu      sync.Mutex
	errors  []error
	stop    func()
}

// newCrowd fails the test if a client ever activates an older release than it had.
func newCrowd(t *testing.T, size int, options bundles.ClientOptions) *crowd {
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	c := &crowd{stop: func() { cancel(); running.Wait() }}
	t.Cleanup(c.stop)
	options.PollInterval, options.Timeout, options.HTTPClient = time.Second, harness.Patience, &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: size}}
	options.OnError = func(err error) {
		c.mu.Lock()
		defer c.mu.Unlock()
		c.errors = append(c.errors, err)
	}
	for range size {
		var highest uint64
		options.OnActivate = func(b *bundles.Bundle) {
			if b.Info().Sequence < highest {
				t.Errorf("a client went back from %d to %d", highest, b.Info().Sequence)
			}
			highest = b.Info().Sequence
		}
		client, err := bundles.NewClient(options)
		check(t, err)
		c.clients = append(c.clients, client)
		running.Go(func() { client.Run(ctx) })
	}
	return c
}

// await waits until every client enforces the marker, and under that key if one is named.
func (c *crowd) await(t *testing.T, marker, keyID string) {
	t.Helper()
	harness.Eventually(t, "all clients to have "+marker, func() error {
		for i, client := range c.clients {
			if active := client.Active(); releasetest.Marker(t, active) != marker || keyID != "" && active.Info().KeyID != keyID {
				return fmt.Errorf("client %d has %q: %w", i, releasetest.Marker(t, active), client.Status().Err)
			}
		}
		return nil
	})
}

// refusal is a unit's status that names one refused object.
func refusal(n int) api.AgentReport {
	name, namespace := fmt.Sprint("app-", n), fmt.Sprint("team-", n%teams)
	return api.AgentReport{Cluster: "prod", Agent: api.AgentStatus{Instance: "agent-0"}, Events: []api.Event{{ID: name, Time: time.Now(), Unit: &api.UnitEvent{
		Unit: api.Unit{Kind: api.KindKustomization, Namespace: namespace, Name: name}, State: api.UnitDenied,
		Denials: []api.UnitDenial{{DeniedBy: api.DeniedByRemit, Object: bundles.ObjectRef{Kind: "Pod", Namespace: namespace, Name: name}, Violations: []api.Violation{{Rule: "r"}}}},
	}}}}
}

const teams = 16

// routeTo gives each team a generic webhook, all at one receiver.
func routeTo(t *testing.T, url, key string) string {
	var routes, channels, members strings.Builder
	for n := range teams {
		fmt.Fprintf(&routes, "  - {team: team-%[1]d, namespace: team-%[1]d}\n", n)
		fmt.Fprintf(&members, "  team-%[1]d: {channels: [team-%[1]d]}\n", n)
		fmt.Fprintf(&channels, "  team-%d: {webhook: %s/search, secret: {file: key}}\n", n, url)
	}
	dir := t.TempDir()
	harness.WriteFile(t, dir+"/key", key)
	harness.WriteFile(t, dir+"/routing.yaml", fmt.Sprintf("routes:\n%steams:\n%schannels:\n%s", &routes, &members, &channels))
	return dir + "/routing.yaml"
}
