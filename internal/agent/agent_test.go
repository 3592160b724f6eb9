package agent

import (
	"errors"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/admission"
	"github.com/remit/remit/internal/agent/audit"
	"github.com/remit/remit/internal/agent/queue"
	"github.com/remit/remit/internal/agent/state"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/inventory"
	"github.com/remit/remit/internal/releasetest"
)

// idleAgent has no cluster and runs nothing. The test sets what its policy source says.
func idleAgent(t *testing.T) (*agent, *policyFolder) {
	t.Helper()
	policy, log := &policyFolder{}, slog.New(slog.DiscardHandler)
	policy.status.Store(&bundles.ClientStatus{})
	a := &agent{Options: Options{Log: log}, policy: policy, problems: newProblems(log), state: &state.Store{}, inventory: inventory.NewCache(nil, nil)}
	var err error
	a.reporter, err = a.newReporter()
	releasetest.Check(t, err)
	waiting, err := queue.Open(t.TempDir(), queue.DefaultLimits)
	releasetest.Check(t, err)
	a.reporter.sender, a.metrics = &queue.Sender{Queue: waiting}, a.newMetrics()
	return a, policy
}

func get(handler http.Handler, path string) *httptest.ResponseRecorder {
	reply := httptest.NewRecorder()
	handler.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil))
	return reply
}

func TestReadinessSaysWhatIsMissing(t *testing.T) {
	a, policy := idleAgent(t)
	bundle := releasetest.Content(t, "a").Cluster
	for _, step := range []struct {
		name   string
		change func()
		want   string
	}{
		{"it has started", func() {}, "not ready: waiting for a verified bundle and its inventory"},
		{"a bundle is in force", func() { policy.active.Store(bundle); a.inForce.Store(decide.New(bundle, decide.Options{})) }, "not ready: waiting for a verified bundle and its inventory"},
		{"the webhook is registered", func() { a.ready.Store(true) }, "ok"},
		{"the source fails", func() { a.problems.set("source", errors.New("away")) }, "ok"},
		{"the source has withdrawn the bundle", func() { policy.active.Store(nil) }, "not ready: source: away"},
		{"it drains", func() { policy.active.Store(bundle); a.drain.wait() }, "not ready: the agent is stopping"},
	} {
		step.change()
		reply := get(a.routes(), "/readyz")
		if got := strings.TrimSpace(reply.Body.String()); got != step.want || (reply.Code == http.StatusOK) != (step.want == "ok") {
			t.Errorf("once %s: got %d %q, want %q", step.name, reply.Code, got, step.want)
		}
		if code := get(a.routes(), "/healthz").Code; code != http.StatusOK {
			t.Errorf("once %s, /healthz gives %d", step.name, code)
		}
	}
}

func TestABundleAgesWhileANewerOneWaits(t *testing.T) {
	a, policy := idleAgent(t)
	older, newer := releasetest.Content(t, "older").Cluster, releasetest.Content(t, "newer").Cluster
	for _, step := range []struct {
		offered, inForce *bundles.Bundle
		contact, want    int64
	}{{older, older, 10, 10}, {older, older, 20, 20}, {newer, older, 30, 20}, {newer, newer, 40, 40}} {
		policy.active.Store(step.offered)
		policy.status.Store(&bundles.ClientStatus{LastContact: time.Unix(step.contact, 0)})
		a.inForce.Store(decide.New(step.inForce, decide.Options{}))
		if got := a.status().LastContact.Unix(); got != step.want {
			t.Errorf("after the contact at %d, the bundle was last current at %d, want %d", step.contact, got, step.want)
		}
	}
}

func TestAProblemIsLoggedWhenItBeginsChangesAndEnds(t *testing.T) {
	var log strings.Builder
	p := newProblems(slog.New(slog.NewTextHandler(&log, nil)))
	away, refused := errors.New("away"), diag.WithHint(errors.New("refused"), "renew the token")
	for i, step := range []struct {
		err             error
		logged, summary string
	}{
		{nil, "", ""},
		{away, "level=ERROR msg=away component=source\n", "source: away"},
		{away, "", "source: away"},
		{refused, "level=ERROR msg=refused component=source hint=\"renew the token\"\n", "source: refused (hint: renew the token)"},
		{nil, "level=INFO msg=recovered component=source\n", ""},
		{nil, "", ""},
	} {
		log.Reset()
		p.set("source", step.err)
		if _, withoutTime, _ := strings.Cut(log.String(), " "); withoutTime != step.logged || p.summary() != step.summary {
			t.Errorf("step %d logged %q and left %q, want %q and %q", i, withoutTime, p.summary(), step.logged, step.summary)
		}
	}
}

func denied(id, message string) admission.Result {
	return admission.Result{Event: &api.AdmissionEvent{DenialID: id, Denied: true, Violations: []api.Violation{{Rule: "a", Message: message}}}}
}

func TestOnlyAnExactRepeatGoesUnreported(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*admission.Result)
		want   int
	}{
		{"the same denial", func(*admission.Result) {}, 1},
		{"another denial", func(r *admission.Result) { r.Event.DenialID = "other" }, 2},
		{"a warning", func(r *admission.Result) { r.Event.Denied = false }, 2},
		{"a dry run", func(r *admission.Result) { r.Event.DryRun = true }, 2},
		{"another requester", func(r *admission.Result) { r.Event.Requester.Username = "alice" }, 2},
		{"another policy", func(r *admission.Result) { r.Policy.Revision = "next" }, 2},
	} {
		a, _ := idleAgent(t)
		second := denied("id", "no")
		tc.change(&second)
		a.reporter.admitted(denied("id", "no"))
		a.reporter.admitted(second)
		if got := len(a.reporter.pending); got != tc.want || a.reporter.dropped() != 0 {
			t.Errorf("a denial and then %s: %d wait and %d were dropped, want %d and 0", tc.name, got, a.reporter.dropped(), tc.want)
		}
	}
}

func TestADenialWithoutRoomIsCountedAndReportedOnItsRetry(t *testing.T) {
	for name, limit := range map[string]func(*reporter){
		"too many wait":       func(r *reporter) { r.pending = make(chan pendingEvent, 1) },
		"too much text waits": func(r *reporter) { r.pendingBytes.Store(maxPendingBytes - int64(len("no"))) },
	} {
		a, _ := idleAgent(t)
		r := a.reporter
		limit(r)
		r.admitted(denied("first", "no"))
		r.admitted(denied("second", "no"))
		if len(r.pending) != 1 || r.dropped() != 1 {
			t.Fatalf("%s: %d wait and %d were dropped, want one of each", name, len(r.pending), r.dropped())
		}
		r.sender = nil // Without a server, completing an event looks nothing up.
		r.complete(t.Context(), <-r.pending)
		r.admitted(denied("second", "no"))
		if len(r.pending) != 1 {
			t.Errorf("%s: the retry was not reported", name)
		}
	}
}

func TestMetricsShowEachOutcomeAndOnlyTheLastAudit(t *testing.T) {
	a, _ := idleAgent(t)
	warned := denied("id", "no")
	warned.Event.Denied = false
	for _, result := range []admission.Result{{}, warned, warned, {Err: admission.ErrBusy}} {
		a.metrics.reviewed(result)
	}
	found := []api.AuditResult{{Violations: []api.Violation{{Rule: "mended"}, {Rule: "removed"}}}}
	a.metrics.audited(audit.Report{Results: found, Summary: api.AuditSummary{Rules: []string{"mended", "removed"}}})
	a.metrics.audited(audit.Report{Summary: api.AuditSummary{Rules: []string{"mended"}}})
	page := get(a.routes(), "/metrics").Body.String()
	for _, want := range []string{
		`decisions_total{decision="allowed"} 1`, `decisions_total{decision="warned"} 2`, `decisions_total{decision="denied"} 0`, `decisions_total{decision="error"} 1`,
		`violations_total{decision="warned",rule="a"} 2`, `audit_violations{rule="mended"} 0`,
		`audit_completed_timestamp_seconds 0`, // Neither audit was complete.
	} {
		if !strings.Contains(page, "\nremit_agent_"+want+"\n") {
			t.Errorf("the metrics lack %s", want)
		}
	}
	if strings.Contains(page, `rule="removed"`) {
		t.Error("a rule that no longer runs still has a series")
	}
}
