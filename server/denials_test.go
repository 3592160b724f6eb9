package server

import (
	"crypto/rand"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// cluster reports to a server that knows no repository, with a clock that ticks once for each event.
type cluster struct {
	*rig
	token string
	chat  *stage.Chat
	clock time.Time
}

var (
	apps   = api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps"}
	broken = []api.Violation{{Rule: "r", Field: "spec.x", Message: "x is set"}}
)

func named(name string) bundles.ObjectRef {
	return bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: name}
}

func newCluster(t *testing.T) *cluster {
	chat, dir := stage.NewChat(t), t.TempDir()
	harness.WriteFile(t, filepath.Join(dir, "url"), chat.URL+"/all\n")
	harness.WriteFile(t, filepath.Join(dir, "routing.yaml"), "{channels: {all: {slack: {file: url}}}, fallback: [all], settle: 1ms, digest: 1ms, retention: 2h}")
	r := startForUploads(t, Config{Routing: filepath.Join(dir, "routing.yaml"), AnonymousRead: true})
	return &cluster{rig: r, token: r.token("prod", api.RoleAgent), chat: chat, clock: time.Now().Add(-time.Hour)}
}

func (c *cluster) send(events ...api.Event) {
	c.t.Helper()
	for i := range events {
		if c.clock = c.clock.Add(time.Second); events[i].Time.IsZero() {
			events[i].Time = c.clock
		}
		events[i].ID = rand.Text()
	}
	check(c.t, c.report(c.token, "prod", events...))
}

func status(state api.UnitState, refused ...string) api.Event {
	event := &api.UnitEvent{Unit: apps, State: state}
	for _, name := range refused {
		event.Denials = append(event.Denials, api.UnitDenial{DeniedBy: api.DeniedByRemit, Object: named(name), Violations: broken})
	}
	return api.Event{Unit: event}
}

func (c *cluster) audit(page int, summary *api.AuditSummary, results ...api.AuditResult) api.Event {
	return api.Event{Audit: &api.AuditEvent{Run: c.clock.String(), Started: c.clock.Add(time.Millisecond), Page: page, Results: results, Summary: summary}}
}

// expect waits until the server has nothing left to do, and then compares its records.
func (c *cluster) expect(want string) {
	c.t.Helper()
	var got []string
	harness.Eventually(c.t, "the server to be idle", func() error {
		ctx, never := c.t.Context(), time.Now().Add(time.Hour)
		_, drained := c.db.NextEvent(ctx, &store.EventTurn{}, never)
		searches, _ := c.db.RecordLanes(ctx, never)
		deliveries, _ := c.db.OutboxLanes(ctx, never)
		if drained == nil || len(searches)+len(deliveries) > 0 {
			return fmt.Errorf("due: %q %q", searches, deliveries)
		}
		return nil
	})
	list, err := c.api("").Denials(c.t.Context(), api.DenialFilter{}, 100)
	check(c.t, err)
	for _, d := range list.Denials {
		got = append(got, d.Object.Name+" "+string(d.Standing()))
	}
	if strings.Join(got, ", ") != want {
		c.t.Fatalf("got %q, want %q", got, want)
	}
}

func TestOnlyAHealthyUnitEndsARefusedApply(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.send(status(api.UnitOutage))
	c.expect("")
	c.send(status(api.UnitDenied, "a"), status(api.UnitDenied, "a"))
	c.expect("a refused")
	stale := status(api.UnitHealthy)
	stale.Time = c.clock.Add(-time.Minute)
	c.send(stale, status(api.UnitFailed), status(api.UnitSuspended), status(api.UnitOutage), status(api.UnitDenied, "b"))
	c.send(c.audit(0, &api.AuditSummary{Complete: true}))
	c.expect("b refused, a refused")

	delayed := api.Event{Time: c.clock, Admission: &api.AdmissionEvent{
		Denied: true, DryRun: true, Requester: api.Requester{Class: api.RequesterReconciler}, Object: named("a"), Unit: &apps, Violations: broken,
	}}
	c.send(status(api.UnitHealthy), delayed)
	c.expect("b cleared, a cleared")
	if told := c.chat.Messages("all", "shop/a "); len(told) != 2 {
		t.Errorf("want a message for the refusal and one for its end, got %+v", told)
	}
	c.send(status(api.UnitDenied, "a"))
	c.expect("b cleared, a refused")
	c.send(status(api.UnitDeleted))
	c.expect("b cleared, a unit-deleted")
	c.awaitPage("/metrics", `remit_denial_notify_seconds_count{severity="refused",team="-"} 2`)
}

func TestOnlyAWholeAuditEndsAFinding(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	whole := &api.AuditSummary{Complete: true, Rules: []string{"r"}}
	found := func(name string) api.AuditResult { return api.AuditResult{Workload: named(name), Violations: broken} }
	early := c.audit(0, whole)
	early.Audit.Run = "began before they were seen"
	c.send(c.audit(0, nil, found("a")), c.audit(1, nil, found("b")), c.audit(2, whole, found("c")), early)
	c.expect("c warning, b warning, a warning")
	c.send(c.audit(0, &api.AuditSummary{Problems: []string{"Pods could not be listed"}}))
	c.send(c.audit(0, nil), c.audit(2, whole))
	c.expect("c warning, b warning, a warning")
	c.send(c.audit(0, whole, api.AuditResult{Workload: named("b"), Exempted: []string{"r"}}, api.AuditResult{Workload: named("c"), Undecided: []string{"r"}}))
	c.expect("c warning, b exempted, a cleared")
	c.send(c.audit(0, &api.AuditSummary{Complete: true}))
	c.expect("c policy-relaxed, b exempted, a cleared")
}

func TestTwoUnitsOfAHubEndApart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	of := func(unit string, e api.Event) api.Event { e.Unit.Unit.Name = unit; return e }
	c.send(of("eu", status(api.UnitDenied, "a")), of("us", status(api.UnitDenied, "a")), of("us", status(api.UnitHealthy)))
	c.expect("a refused")
	c.send(of("eu", status(api.UnitHealthy)))
	c.expect("a cleared")
}

func TestWhatJoinsARecordIsToldOnlyIfItIsNews(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	told := func(want int) {
		t.Helper()
		if got := c.chat.Messages("all", ""); len(got) != want {
			t.Fatalf("want %d messages, got %+v", want, got)
		}
	}
	in := func(cluster string, events ...api.Event) {
		for _, e := range events {
			e.ID, e.Time = rand.Text(), time.Now()
			check(t, c.report(c.rig.token(rand.Text(), api.RoleAgent, cluster), cluster, e))
		}
	}
	c.send(status(api.UnitDenied, "a"))
	c.expect("a refused")
	further := status(api.UnitDenied, "a")
	further.Unit.Denials[0].Violations = []api.Violation{{Rule: "another"}}
	c.send(further)
	c.expect("a refused")
	told(2)
	c.send(status(api.UnitHealthy))
	c.expect("a cleared")
	told(3)

	t.Log("clusters that lag behind reopen it, and tell nobody again")
	in("eu", status(api.UnitDenied, "a"))
	in("us", status(api.UnitDenied, "a"))
	c.expect("a refused")
	told(3)

	t.Log("a warning is a record of its own")
	c.send(c.audit(0, nil, api.AuditResult{Workload: named("a"), Violations: broken}))
	c.expect("a warning, a refused")
}

func TestVeryLongNamesHoldUpNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	var long strings.Builder
	for range 400 {
		long.WriteString(rand.Text())
	}
	event := status(api.UnitDenied, long.String())
	event.Unit.Unit.Name, event.Unit.Denials[0].DenialID, event.Unit.Denials[0].Violations = long.String(), long.String(), []api.Violation{{Rule: long.String()}}
	c.send(event, status(api.UnitDenied, "a"))
	c.expect("a refused, " + long.String() + " refused")
}

func TestOldResolvedRecordsArePrunedAndOpenOnesStay(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.clock = time.Now().Add(-3 * time.Hour)
	c.send(status(api.UnitDenied, "ended"), status(api.UnitHealthy), status(api.UnitDenied, "open"))
	c.expect("open refused, ended cleared")
	c.rig = c.restart()
	c.awaitPage(api.DenialsPath, `"total":1`)
	c.expect("open refused")
}

func TestARoutingFileThatCannotWorkStopsTheStart(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "routing.yaml")
	harness.WriteFile(t, file, "{channels: {all: {slack: {env: REMIT_TEST_UNSET}}}, fallback: [all]}")
	config := startForUploads(t, Config{}).config
	config.Storage, config.Routing = newStorage(t), file
	if _, err := Open(t.Context(), config); err == nil || !strings.Contains(err.Error(), "channel all: ") || !strings.Contains(err.Error(), "REMIT_TEST_UNSET") {
		t.Errorf("Open = %v", err)
	}
}
