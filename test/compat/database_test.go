package compat

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// served is what a release answered from a database that it had written.
type served struct {
	// Tokens holds each token's secret by its name. The one called "revoked" was.
	Tokens map[string]string `json:"tokens"`
	// Answers holds the body of each GET, by its address.
	Answers map[string]any `json:"answers"`
	// Undelivered is a message that the channel "search" had refused so far.
	Undelivered json.RawMessage `json:"undelivered"`
}

// chat takes every channel's messages. The channel "search" refuses them until it is mended.
type chat struct {
	url      string
	mu       sync.Mutex
	mended   bool
	refused  []byte
	messages map[string][][]byte
}

func newChat(t *testing.T) *chat {
	c := &chat{messages: map[string][][]byte{}}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch channel := r.URL.Path[1:]; {
		case err != nil || r.Method != http.MethodPost:
			w.WriteHeader(http.StatusNotFound)
		case channel == "search" && !c.mended:
			c.refused = body
			w.WriteHeader(http.StatusServiceUnavailable)
		default:
			c.messages[channel] = append(c.messages[channel], body)
		}
	}))
	t.Cleanup(server.Close)
	c.url = server.URL
	return c
}

func (c *chat) mend() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.mended = true
}

func (c *chat) await(t *testing.T, channel string) (messages [][]byte) {
	t.Helper()
	harness.Eventually(t, "a message in "+channel, func() error {
		c.mu.Lock()
		defer c.mu.Unlock()
		if messages = slices.Clone(c.messages[channel]); len(messages) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	return messages
}

// serve starts a server with a routing file whose secrets lead to the chat, and returns its address.
func serve(t *testing.T, chat *chat, routing, forgeToken string, args ...string) (string, *harness.Process) {
	dir, address := t.TempDir(), harness.FreeAddr(t)
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"), routing)
	harness.WriteFile(t, filepath.Join(dir, "platform-url"), chat.url+"/platform\n")
	server := harness.Remit(t, append([]string{"serve", "--listen", address, "--routing", filepath.Join(dir, "routing.yaml")}, args...)...).
		With("FORGE_TOKEN="+forgeToken, "SHOP_URL="+chat.url+"/shop", "SEARCH_KEY=only-for-tests", "REMIT_DATABASE_PASSWORD="+harness.PostgresPassword).Start(t)
	server.Await(t, "the server to be ready", func() error {
		_, err := harness.Request(http.MethodGet, "http://"+address+"/readyz", "", "")
		return err
	})
	return "http://" + address, server
}

func TestAReleasedSQLiteDatabaseOpensWhole(t *testing.T) {
	Each(t, func(t *testing.T, release Release) {
		dir := t.TempDir()
		harness.WriteFile(t, filepath.Join(dir, "remit.db"), string(release.Read(t, "sqlite/remit.db.gz")))
		opensWhole(t, release, "sqlite", "--data", dir)
	})
}

var loopbackURL = regexp.MustCompile(`http://127\.0\.0\.1:\d+`)

// opensWhole starts today's server on a release's database, and carries on where that release stopped.
func opensWhole(t *testing.T, release Release, store string, storage ...string) {
	was, chat := decode[served](t, release.Read(t, store+"/served.json.gz")), newChat(t)
	// The forge and the webhook of that day are gone, and their ports may be somebody else's.
	routing := loopbackURL.ReplaceAllString(string(release.Read(t, "routing.yaml")), chat.url)
	url, _ := serve(t, chat, routing, "unused", append(storage, "--trust", release.Path("signing.pub"))...)

	for _, address := range slices.Sorted(maps.Keys(was.Answers)) {
		body, err := harness.Request(http.MethodGet, url+address, was.Tokens["reader"], "")
		must(t, err)
		for _, loss := range lost("", was.Answers[address], decode[any](t, body)) {
			t.Errorf("GET %s: %s", address, loss)
		}
		if id, isDenial := strings.CutPrefix(address, api.DenialsPath+"/"); isDenial {
			_, err = harness.Request(http.MethodGet, url+"/denials/"+id, was.Tokens["reader"], "")
			must(t, err)
		}
	}
	for _, page := range []string{"/", "/denials", "/rules", "/releases", "/fleet"} {
		_, err := harness.Request(http.MethodGet, url+page, was.Tokens["reader"], "")
		must(t, err)
	}
	if _, err := api.NewClient(url, was.Tokens["revoked"], nil).Fleet(t.Context(), time.Minute); api.Status(err) != http.StatusUnauthorized {
		t.Errorf("a revoked token gets %v", err)
	}
	check := harness.Remit(t, "check", "manifests", "--server", url, "--trust", "signing.pub").In(workspace(t, release)).With("REMIT_TOKEN=" + was.Tokens["publisher"])
	if out := check.Expect(t, 1).Stdout; !strings.Contains(out, "no-host-network") {
		t.Errorf("the served release found:\n%s", out)
	}

	chat.mend()
	for _, loss := range lost("", decode[any](t, was.Undelivered), decode[any](t, chat.await(t, "search")[0])) {
		t.Errorf("the message that was waiting in the outbox: %s", loss)
	}
	endsAnOpenDenial(t, url, was, chat)
}

var (
	legacyUnit   = api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "legacy"}
	legacyObject = bundles.ObjectRef{APIVersion: "apps/v1", Kind: "Deployment", Namespace: "legacy", Name: "reports"}
)

func endsAnOpenDenial(t *testing.T, url string, was served, chat *chat) {
	report(t, url, was.Tokens["staging"], "staging", api.Event{Unit: &api.UnitEvent{Unit: legacyUnit, State: api.UnitHealthy}})
	awaitDenials(t, url, was.Tokens["reader"], api.DenialFilter{Namespace: legacyObject.Namespace, State: api.DenialResolved}, 1)
	if messages := chat.await(t, "platform"); len(messages) != 1 || !strings.Contains(string(messages[0]), "legacy/reports") {
		t.Errorf("the channel should hear of this end, and of nothing again: %s", messages)
	}
}

func report(t *testing.T, url, token, cluster string, events ...api.Event) {
	t.Helper()
	for i := range events {
		if events[i].ID == "" {
			events[i].ID, events[i].Time = rand.Text(), time.Now()
		}
	}
	status := api.AgentStatus{Instance: "agent-0", Ready: true, Policy: events[0].Policy, LastContact: time.Now()}
	must(t, api.NewClient(url, token, nil).Do(t.Context(), http.MethodPost, api.ReportsPath, api.AgentReport{Cluster: cluster, Agent: status, Events: events}, nil))
}

func awaitDenials(t *testing.T, url, token string, filter api.DenialFilter, want int) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d denials with %s", want, filter.Query().Encode()), func() error {
		list, err := api.NewClient(url, token, nil).Denials(t.Context(), filter, 100)
		if err == nil && list.Total != want {
			return fmt.Errorf("they are %+v", list.Denials)
		}
		return err
	})
}
