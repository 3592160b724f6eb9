package server

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/harness"
)

// auditIn reports one page of an audit from a cluster that enforces a revision, and waits until its news has left.
func (c *cluster) auditIn(cluster, revision, records string, results ...api.AuditResult) {
	c.t.Helper()
	event := api.Event{ID: rand.Text(), Time: time.Now(), Policy: api.ActivePolicy{Revision: revision}, Audit: &api.AuditEvent{Run: rand.Text(), Started: time.Now(), Results: results}}
	check(c.t, c.report(c.rig.token(rand.Text(), api.RoleAgent, cluster), cluster, event))
	c.expect(records)
	harness.Eventually(c.t, "the expiries to be routed", func() error {
		if pending, err := c.db.PendingExpiries(c.t.Context(), 1); err != nil || len(pending) > 0 {
			return fmt.Errorf("%+v are pending (%w)", pending, err)
		}
		return nil
	})
	c.expect(records)
}

func (c *cluster) heard(text string, want int) {
	c.t.Helper()
	if got := c.chat.Messages("all", text); len(got) != want {
		c.t.Fatalf("want %d messages with %q, got %+v", want, text, c.chat.Messages("all", ""))
	}
}

func TestATeamHearsOnceThatARuleNowDenies(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	audit := func(cluster, revision string, enforcement bundles.Enforcement) {
		t.Helper()
		c.auditIn(cluster, revision, "a warning", api.AuditResult{Workload: named("a"), Violations: []api.Violation{
			{Rule: "r", Field: "spec.x", Enforcement: enforcement}, {Rule: "r", Field: "spec.y", Enforcement: enforcement},
		}})
	}
	for _, cluster := range []string{"staging", "eu", "us"} {
		audit(cluster, "lax", bundles.Warn)
	}
	c.heard("now denies", 0)

	t.Log("an override makes it deny in staging alone")
	audit("staging", "staged", bundles.Deny)
	audit("staging", "staged", bundles.Deny)
	audit("eu", "staged", bundles.Warn)
	c.heard("now denies", 1)

	t.Log("the next release reaches two clusters, one after the other")
	audit("eu", "strict", bundles.Deny)
	audit("us", "strict", bundles.Deny)
	c.heard("now denies", 2)
	c.heard("r in eu, since revision strict", 1)

	for _, cluster := range []string{"staging", "eu", "us"} {
		audit(cluster, "lax", bundles.Warn)
	}
	c.heard("now denies", 2)
	list, err := c.api("").Denials(t.Context(), api.DenialFilter{}, 1)
	if err != nil || len(list.Denials[0].Tightened) > 0 {
		t.Errorf("after a rollback, the record still says that the rule denies: %+v, %v", list, err)
	}
}

func TestATeamHearsOnceBeforeAnExemptionExpires(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	now := time.Now()
	exempted := func(name string, left time.Duration) api.AuditResult {
		return api.AuditResult{Workload: named(name), Exempted: []string{"r"}, Exemptions: []api.ExemptionInUse{
			{Rule: "r", Reason: "It must.", Expires: now.Add(left), Enforcement: bundles.Deny},
		}}
	}
	const day = 24 * time.Hour
	c.auditIn("prod", "one", "", exempted("far", 15*day), exempted("past", -time.Minute))
	c.heard("", 0)

	near := []api.AuditResult{exempted("a", 3*day+time.Hour), exempted("b", 3*day+time.Hour)}
	c.auditIn("prod", "one", "", near...)
	c.rig = c.restart()
	c.auditIn("prod", "one", "", near...)
	c.auditIn("eu", "one", "", near...)
	c.heard("", 1)
	if text := c.chat.Messages("all", "")[0].Text; !strings.Contains(text, "an exemption expires in 3 days") || !strings.Contains(text, "Deployment shop/a, Deployment shop/b") {
		t.Errorf("the message is:\n%s", text)
	}

	t.Log("an extension that is near its end is news again")
	c.auditIn("prod", "two", "", exempted("a", 10*day+time.Hour))
	c.heard("in 10 days", 1)
}
