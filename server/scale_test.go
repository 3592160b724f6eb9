package server

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/test/harness"
)

func (e *estate) expectIn(path string, texts ...string) {
	e.t.Helper()
	page := e.get(path)
	for _, text := range texts {
		if !strings.Contains(page, text) {
			e.t.Errorf("%s lacks %q:\n%.3000s", path, text, page)
		}
	}
}

func (e *estate) deadLetters() []api.DeadLetter {
	list, err := e.as("").DeadLetters(e.t.Context(), 10)
	check(e.t, err)
	return list.Letters
}

func TestAnUnchangedAuditRewritesNothing(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	e.audit("eu", findings(3)...)
	e.audit("us", findings(3)...)
	e.settle()

	var mends []func()
	for _, table := range []string{"denials", "sightings", "denial_notes", "denial_tags", "denial_facets", "denial_counts", "outbox"} {
		mends = append(mends, e.failWrites(table, "TRUE"))
	}
	early := api.AuditEvent{Run: "overtaken", Started: e.tick(), Summary: &api.AuditSummary{Complete: true}}
	started := e.audit("eu", findings(3)...)
	e.send("eu", api.Event{Audit: &early})
	e.settle()
	list := e.list(api.DenialFilter{State: api.DenialOpen})
	if failed := e.db.FailedWrites(); failed > 0 || list.Total != 3 {
		t.Fatalf("%d transactions tried to write, and %d denials are open", failed, list.Total)
	}
	for _, d := range list.Denials {
		if !d.LastSeen.Equal(started) {
			t.Errorf("%s was last seen at %v, want the audit's %v", d.Object, d.LastSeen, started)
		}
	}

	t.Log("an audit that cannot decide has not seen it")
	for _, mend := range mends {
		mend()
	}
	undecided := findings(3)
	undecided[0].Violations, undecided[0].Undecided = nil, []string{"r"}
	lastSeen := func() time.Time {
		e.settle()
		return e.list(api.DenialFilter{Search: "shared-0", State: api.DenialOpen}).Denials[0].LastSeen
	}
	e.audit("eu", undecided...)
	e.audit("eu", undecided...)
	if got := lastSeen(); !got.Equal(started) {
		t.Errorf("it was last seen at %v, want %v", got, started)
	}
	e.audit("eu", findings(3)...)
	if again := e.audit("eu", findings(3)...); !lastSeen().Equal(again) {
		t.Errorf("it was last seen at %v, want %v", lastSeen(), again)
	}
}

func TestAClusterTouchesOnlyItsOwnPartOfASharedFinding(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	const clusters = 15
	for i := range clusters {
		e.audit(fmt.Sprintf("c%02d", i), findings(1)...)
	}
	e.settle()
	if list := e.list(api.DenialFilter{Cluster: "C14", Rule: "r"}); list.Total != 1 || len(list.Denials[0].Sightings) != clusters {
		t.Fatalf("got %+v", list)
	}
	e.expectIn("/", fmt.Sprint(" and ", clusters-8, " more"))

	for i := range clusters - 1 {
		cluster := fmt.Sprintf("c%02d", i)
		mend := e.failWrites("sightings", "NEW.cluster <> '"+cluster+"'")
		e.audit(cluster)
		e.settle()
		mend()
	}
	if open := e.list(api.DenialFilter{State: api.DenialOpen}).Total; open != 1 || e.db.FailedWrites() > 0 {
		t.Fatalf("with one cluster left, %d are open, after %d writes to other clusters' sightings", open, e.db.FailedWrites())
	}
	e.audit("c14")
	e.settle()
	d, err := e.as("").Denial(t.Context(), e.list(api.DenialFilter{Cluster: "c00", State: api.DenialResolved}).Denials[0].ID)
	check(t, err)
	if got := strings.Count(fmt.Sprint(d.Timeline), "found the object clean"); got != clusters || len(e.told()) != 2 {
		t.Errorf("the timeline has %d ends, and the channel was told %q", got, e.told())
	}
}

// The fault stops the large audit at one record, wherever that is. What came before it stays done only if the audit is taken in batches.
func TestALargeAuditIsTakenInBatchesAndKeepsNoOtherClusterWaiting(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	const denials = 800
	e.seed("large", 0, denials)
	mend := e.failWrites("sightings", fmt.Sprintf("NEW.cluster = 'large' AND NEW.denial = '%s'", e.lastOpenIn("large")))
	e.audit("large")
	e.refuse("small", "urgent")
	e.await("the other cluster's refusal to be told", func() bool { return strings.Contains(strings.Join(e.told(), ""), "urgent/app") })
	e.await("the audit to reach the fault", func() bool { return e.db.FailedWrites() > 0 })
	if open, err := e.db.CountTagged(t.Context(), store.TagOpenIn("large")); err != nil || open == denials || open == 0 {
		t.Errorf("%d of %d are open, %v", open, denials, err)
	}
	mend()
	e.settle()
	if resolved := e.list(api.DenialFilter{State: api.DenialResolved}).Total; resolved != denials || len(e.deadLetters()) > 0 {
		t.Errorf("%d of %d are resolved, and %+v was set aside", resolved, denials, e.deadLetters())
	}
}

// lastOpenIn gives the id of the record that an audit of the cluster comes to last.
func (e *estate) lastOpenIn(cluster string) (last string) {
	for after := ""; ; {
		records, next, err := e.db.SightedWith(e.t.Context(), store.TagOpenIn(cluster), after)
		check(e.t, err)
		for _, r := range records {
			last = max(last, r.ID)
		}
		if after = next; next == "" {
			return last
		}
	}
}

func TestALargeDigestIsOneMessageAndReachesEveryTimeline(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	const denials = 250
	e.seed("large", 0, denials)
	list, err := e.db.Denials(t.Context(), api.DenialFilter{}, denials)
	check(t, err)
	check(t, e.db.UpdateDenials(t.Context(), func(tx *store.Tx) error {
		for _, d := range list.Denials {
			check(t, tx.Enqueue(t.Context(), store.Delivery{Lane: "channel all", Target: "channel all", Address: store.Address{Channel: "all"}, Due: time.Now()}, d.ID, time.Now()))
		}
		return nil
	}))
	e.settle()
	if told := e.told(); len(told) != 1 || !strings.Contains(told[0], "250 objects refused") {
		t.Errorf("the channel was told %q", told)
	}
	for _, listed := range list.Denials {
		if d, err := e.db.Denial(t.Context(), listed.ID); err != nil || d.Notified.IsZero() || len(d.Timeline) != 2 || len(d.Undelivered) > 0 {
			t.Fatalf("got %+v, %v", d, err)
		}
	}
}

func TestAnEventThatKeepsFailingIsSetAsideAndCanBeRetried(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	mend := e.failWrites("sightings", "NEW.object LIKE '%poison%'")
	e.refuse("eu", "poison")
	e.refuse("eu", "behind")
	e.refuse("us", "elsewhere")
	e.await("the other cluster's refusal", func() bool { return e.list(api.DenialFilter{Namespace: "elsewhere"}).Total == 1 })
	e.await("a failure", func() bool { return e.db.FailedWrites() > 0 })
	if metrics := e.get("/metrics"); strings.Contains(metrics, "remit_intake_lag_seconds 0\n") || strings.Contains(metrics, "remit_database_write_failures_total 0\n") {
		t.Errorf("the metrics show no trouble:\n%s", metrics)
	}
	e.await("the event to be set aside", func() bool {
		e.sql(`UPDATE events SET due = 0 WHERE due > 0`) // This skips the waits between attempts.
		e.send("us", api.Event{})
		return len(e.deadLetters()) > 0
	})
	e.settle()
	letter := e.deadLetters()[0]
	if letter.Kind != "event" || letter.Attempts != 5 || !strings.Contains(letter.Error, "injected fault") || e.list(api.DenialFilter{Cluster: "eu"}).Total != 1 {
		t.Errorf("got %+v, and %+v", letter, e.list(api.DenialFilter{}))
	}
	e.expectIn("/", "set aside 1 dead letter")
	e.expectIn("/dead-letters", letter.ID, "a report from eu", "injected fault")
	e.expectIn("/metrics", `remit_dead_letters{kind="event"} 1`, "remit_intake_lag_seconds 0\n")

	mend()
	_, err := e.as("").RetryDeadLetter(t.Context(), letter.ID)
	check(t, err)
	e.settle()
	if e.list(api.DenialFilter{Namespace: "poison"}).Total != 1 || len(e.deadLetters()) > 0 {
		t.Errorf("after the retry: %+v, and %+v", e.list(api.DenialFilter{}), e.deadLetters())
	}
	if _, err := e.as("").RetryDeadLetter(t.Context(), letter.ID); api.Status(err) != http.StatusNotFound {
		t.Errorf("a second retry: %v", err)
	}
}

func TestARefusedMessageIsSetAsideAndCanBeSentAgain(t *testing.T) {
	t.Parallel()
	e := newEstate(t, newStorage(t))
	e.answerWith(func(w http.ResponseWriter, body string) bool {
		for name, code := range map[string]int{"bad/": http.StatusBadRequest, "gone/": http.StatusGone} {
			if strings.Contains(body, name) {
				http.Error(w, "<b>no</b>", code)
				return true
			}
		}
		return false
	})
	for _, namespace := range []string{"bad", "gone", "fine"} {
		e.refuse("eu", namespace)
		e.settle()
	}
	letters := e.deadLetters()
	if told := e.told(); len(told) != 1 || !strings.Contains(told[0], "fine/app") || len(letters) != 2 || !strings.Contains(letters[0].Error, "410 Gone") {
		t.Fatalf("the channel was told %q, and %+v was set aside", told, letters)
	}
	e.expectIn("/dead-letters", "a message to channel all", "400 Bad Request &lt;b&gt;no")
	e.expectIn("/denials/"+e.list(api.DenialFilter{Namespace: "bad"}).Denials[0].ID, "remit dead-letters retry "+letters[1].ID)
	e.expectIn("/metrics", `remit_dead_letters{kind="delivery"} 2`, `remit_deliveries_total{result="set-aside"} 2`)

	e.answerWith(nil)
	discarded, err := e.as("").DiscardDeadLetter(t.Context(), letters[0].ID)
	check(t, err)
	retried, err := e.as("").RetryDeadLetter(t.Context(), api.AllDeadLetters)
	check(t, err)
	e.settle()
	if told := e.told(); discarded != 1 || retried != 1 || len(told) != 2 || !strings.Contains(told[1], "bad/app") || len(e.deadLetters()) > 0 {
		t.Errorf("%d discarded, %d retried, and the channel was told %q", discarded, retried, told)
	}
	if trail, err := e.db.Audit(t.Context(), 1<<62, 1); err != nil || trail[0].Action != "dead-letter-retry" || trail[0].Actor != "token:operator" {
		t.Errorf("the audit trail ends with %+v, %v", trail, err)
	}
}

func TestAChannelsRetryAfterIsHonoured(t *testing.T) {
	t.Parallel()
	for code, header := range map[int]string{
		http.StatusTooManyRequests:    "3600",
		http.StatusServiceUnavailable: time.Now().Add(time.Hour).UTC().Format(http.TimeFormat),
	} {
		e := newEstate(t, newStorage(t))
		e.answerWith(func(w http.ResponseWriter, _ string) bool {
			w.Header().Set("Retry-After", header)
			w.WriteHeader(code)
			return true
		})
		e.refuse("eu", "shop")
		var waiting api.Delivery
		e.await("an attempt to fail", func() bool {
			for _, listed := range e.list(api.DenialFilter{}).Denials {
				d, err := e.db.Denial(t.Context(), listed.ID)
				if check(t, err); len(d.Undelivered) > 0 {
					waiting = d.Undelivered[0]
				}
			}
			return waiting.Error != ""
		})
		if wait := time.Until(waiting.Next); wait < 50*time.Minute || wait > time.Hour || waiting.Attempts != 1 {
			t.Errorf("after %d with Retry-After %s: %+v", code, header, waiting)
		}
		if strings.Contains(e.get("/metrics"), "remit_delivery_failing_seconds 0\n") {
			t.Error("the metrics show no failing delivery")
		}
	}
}

func TestAHungRemoteShowsAndEveryAlertHasItsMetric(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	remote := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-release }))
	defer remote.Close()
	defer close(release)
	r := startFollowing(t, Config{Policy: remote.URL + "/policy.git"})
	var metrics string
	harness.Eventually(t, "the fetch to have run for a second", func() error {
		if metrics = r.request(http.MethodGet, "/metrics", "").body; !regexp.MustCompile(`\nremit_policy_fetch_seconds [1-9]`).MatchString(metrics) {
			return fmt.Errorf("the metrics are:\n%s", metrics)
		}
		return nil
	})
	alerts := harness.ReadFile(t, harness.Path(t, "deploy/monitoring/alerts.yaml"))
	for _, name := range regexp.MustCompile(`remit_[a-z_]+`).FindAllString(alerts, -1) {
		testedElsewhere := strings.HasPrefix(name, "remit_agent_") || strings.HasPrefix(name, "remit_gate_") || strings.HasPrefix(name, "remit_sign_in_")
		if !testedElsewhere && !strings.Contains(metrics, "\n"+name) {
			t.Errorf("an alert uses %s, which the server does not give", name)
		}
	}
}
