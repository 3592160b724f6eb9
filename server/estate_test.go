package server

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

// estate is a server with any number of simulated clusters, and one channel. It serves tests and benchmarks alike.
type estate struct {
	*Server
	t      testing.TB
	tokens map[string]string
	clock  time.Time

	mu sync.Mutex
	// answer, if it is set and returns true, has answered a message in place of the channel.
	answer   func(w http.ResponseWriter, body string) bool
	messages []string
}

func newEstate(t testing.TB, storage Storage) *estate {
	e := &estate{t: t, tokens: map[string]string{}, clock: time.Now().Add(-time.Hour).Truncate(time.Millisecond)}
	channel := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body) // A short body fails the test's comparison.
		e.mu.Lock()
		defer e.mu.Unlock()
		if e.answer == nil || !e.answer(w, string(body)) {
			e.messages = append(e.messages, string(body))
		}
	}))
	t.Cleanup(channel.Close)
	dir := t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "url"), channel.URL)
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"), "{channels: {all: {slack: {file: url}}}, fallback: [all], settle: 1ms, digest: 1ms}")
	var err error
	e.Server, err = Open(t.Context(), Config{
		Storage: storage, Listen: "127.0.0.1:0", Routing: filepath.Join(dir, "routing.yaml"), AnonymousRead: true,
		TrustFiles: []string{releasetest.NewKey(t).PublicFile},
	})
	check(t, err)
	ctx, stop := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- e.Run(ctx) }()
	t.Cleanup(func() {
		stop()
		check(t, <-ended)
	})
	return e
}

func (e *estate) answerWith(answer func(w http.ResponseWriter, body string) bool) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.answer = answer
}

func (e *estate) told() []string {
	e.mu.Lock()
	defer e.mu.Unlock()
	return slices.Clone(e.messages)
}

// as returns a client with a cluster's token or, for "", a publisher's.
func (e *estate) as(cluster string) *api.Client {
	if e.tokens[cluster] == "" {
		token := api.Token{Name: cluster, Role: api.RoleAgent, Cluster: cluster}
		if cluster == "" {
			token = api.Token{Name: "operator", Role: api.RolePublisher}
		}
		secret, err := auth.Issue(e.t.Context(), e.db, token, "test")
		check(e.t, err)
		e.tokens[cluster] = secret
	}
	return api.NewClient(e.URL(), e.tokens[cluster], nil)
}

func (e *estate) tick() time.Time {
	e.clock = e.clock.Add(10 * time.Millisecond)
	return e.clock
}

func (e *estate) send(cluster string, events ...api.Event) {
	for i := range events {
		events[i].ID, events[i].Time = rand.Text(), e.tick()
	}
	report := api.AgentReport{Cluster: cluster, Agent: api.AgentStatus{Instance: "agent-0"}, Events: events}
	check(e.t, e.as(cluster).Do(e.t.Context(), http.MethodPost, api.ReportsPath, report, nil))
}

// audit sends a complete audit in one page, and returns when it started.
func (e *estate) audit(cluster string, results ...api.AuditResult) time.Time {
	started := e.tick()
	e.send(cluster, api.Event{Audit: &api.AuditEvent{
		Run: rand.Text(), Started: started, Results: results, Summary: &api.AuditSummary{Complete: true, Rules: []string{"r"}},
	}})
	return started
}

func findings(count int) (results []api.AuditResult) {
	for i := range count {
		results = append(results, api.AuditResult{Workload: named(fmt.Sprint("shared-", i)), Unit: &apps, Violations: broken})
	}
	return results
}

// refuse reports a refused apply of an object that has a namespace to itself.
func (e *estate) refuse(cluster, namespace string) {
	event := status(api.UnitDenied, "app")
	event.Unit.Unit.Name, event.Unit.Denials[0].Object.Namespace = namespace, namespace
	e.send(cluster, event)
}

func (e *estate) list(filter api.DenialFilter) api.DenialList {
	list, err := api.NewClient(e.URL(), "", nil).Denials(e.t.Context(), filter, 5)
	check(e.t, err)
	return list
}

func (e *estate) get(path string) string {
	body, err := harness.Request(http.MethodGet, e.URL()+path, "", "")
	check(e.t, err)
	return string(body)
}

// idle reports whether the server has nothing left to do. It looks in the order in which work moves on.
func (e *estate) idle() bool {
	ctx, never := e.t.Context(), time.Now().Add(48*time.Hour)
	if _, err := e.db.NextEvent(ctx, &store.EventTurn{}, never); !errors.Is(err, store.ErrNotFound) {
		check(e.t, err)
		return false
	}
	searches, err1 := e.db.RecordLanes(ctx, never)
	deliveries, err2 := e.db.OutboxLanes(ctx, never)
	check(e.t, errors.Join(err1, err2))
	return len(searches)+len(deliveries) == 0
}

// await polls more closely than [harness.Eventually], so that a benchmark can time it.
func (e *estate) await(what string, done func() bool) {
	e.t.Helper()
	for deadline := time.Now().Add(3 * time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			e.t.Fatalf("waited in vain for %s", what)
		}
	}
}

func (e *estate) settle() { e.t.Helper(); e.await("the server to be idle", e.idle) }

// seed stores open refusals of Pods, of which the channel has heard, in 10 teams, 20 rules and 100 namespaces.
func (e *estate) seed(cluster string, from, to int) {
	for ; from < to; from += 500 {
		check(e.t, e.db.UpdateDenials(e.t.Context(), func(tx *store.Tx) error {
			for i := from; i < min(from+500, to); i++ {
				opened := e.clock.Add(-time.Duration(i+1) * time.Second)
				d := refusal(strings.ToLower(rand.Text()[:12]), fmt.Sprint("team-", i%10), "", opened, cluster, fmt.Sprint("rule-", i/10%20))
				d.Object = bundles.ObjectRef{Kind: "Deployment", Namespace: fmt.Sprint("namespace-", i%100), Name: fmt.Sprint("app-", i)}
				d.Sightings[0].Kind, d.Channels = api.SightingController, []string{"all"}
				d.Note(opened, api.TimelineSeen, cluster, "What the workload makes was refused.")
				if err := tx.PutRecord(e.t.Context(), store.Record{Denial: d, Told: string(api.SeverityRefused)}); err != nil {
					return err
				}
			}
			return nil
		}))
	}
}

// sql runs a statement behind the server's back.
func (e *estate) sql(statement string) {
	e.t.Helper()
	driver, address := "pgx", e.config.Database
	if address == "" {
		driver, address = "sqlite", "file:"+filepath.Join(e.config.DataDir, store.SQLiteFile)+"?_pragma=busy_timeout(20000)"
	}
	db, err := sql.Open(driver, address)
	check(e.t, err)
	defer db.Close()
	_, err = db.ExecContext(e.t.Context(), statement)
	check(e.t, err)
}

// failWrites makes the database fail each insert or update of a row that meets a condition on NEW, until the returned function is called.
func (e *estate) failWrites(table, condition string) (mend func()) {
	var drops []string
	for _, write := range []string{"INSERT", "UPDATE"} {
		trigger := fmt.Sprintf("fail_%s_%s", table, write)
		action, drop := `BEGIN SELECT RAISE(ABORT, 'injected fault'); END`, "DROP TRIGGER "+trigger
		if e.config.Database != "" {
			e.sql(`CREATE OR REPLACE FUNCTION fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''injected fault''; END'`)
			action, drop = `EXECUTE FUNCTION fail()`, drop+" ON "+table
		}
		e.sql(fmt.Sprintf(`CREATE TRIGGER %s BEFORE %s ON %s FOR EACH ROW WHEN (%s) %s`, trigger, write, table, condition, action))
		drops = append(drops, drop)
	}
	return func() {
		for _, drop := range drops {
			e.sql(drop)
		}
	}
}
