package server

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

// expectMessages compares the first line of each message, of which it wants a part.
func (c *cluster) expectMessages(titles ...string) {
	c.t.Helper()
	messages := c.chat.Messages("all", "")
	for i, message := range messages {
		if title, _, _ := strings.Cut(message.Text, "\n"); len(messages) != len(titles) || !strings.Contains(title, titles[i]) {
			c.t.Fatalf("want %q, got %+v", titles, messages)
		}
	}
}

func TestAnApplyWithTheGateOffEndsNothing(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	whole := &api.AuditSummary{Complete: true, Rules: []string{"r"}}
	found := api.AuditResult{Workload: named("a"), Violations: []api.Violation{{Rule: "r", Field: "spec.x", Enforcement: bundles.Deny}}}
	off := status(api.UnitHealthy)
	off.Unit.GateOff = true
	c.send(status(api.UnitDenied, "a"))
	c.expect("a refused")
	c.send(off)
	c.expect("a applied-unenforced")

	t.Log("nor does an apply once the gate excuses what the cluster holds, and the audit's finding is no second record")
	c.send(status(api.UnitHealthy), status(api.UnitDeleted))
	c.expect("a applied-unenforced")
	c.send(c.audit(0, whole, found))
	c.expect("a applied-unenforced")

	t.Log("it can be refused again, and an audit ends it")
	c.send(status(api.UnitDenied, "a"))
	c.expect("a refused")
	c.send(off)
	c.expect("a applied-unenforced")
	c.send(c.audit(0, whole))
	c.expect("a cleared")
	c.expectMessages("1 object refused", "still open", "1 object refused", "still open", "1 resolved")
}

func TestAnObjectThatGoesMissingIsNews(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	gone := status(api.UnitDenied, "a")
	gone.Unit.Gone = []bundles.ObjectRef{named("a")}
	c.send(status(api.UnitDenied, "a"))
	c.expect("a refused")
	c.send(gone, gone, status(api.UnitFailed), status(api.UnitDenied))
	c.expect("a gone")
	c.send(status(api.UnitHealthy))
	c.expect("a cleared")
	c.expectMessages("1 object refused", "URGENT", "1 resolved")
}

func TestAnotherGatesRefusalOfPodsEndsWhenAnAuditLacksIt(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	whole := &api.AuditSummary{Complete: true}
	refusal := api.PodRefusal{UnitDenial: api.UnitDenial{DeniedBy: api.DeniedByPodSecurity, Violations: broken}}
	for range 2 {
		c.send(c.audit(0, whole, api.AuditResult{Workload: named("a"), Refused: []api.PodRefusal{refusal}}))
		c.expect("a refused")
	}
	c.send(c.audit(0, whole))
	c.expect("a cleared")
}

func TestAHubAndItsDestinationMakeOneRecord(t *testing.T) {
	t.Parallel()
	for _, destination := range []string{"eu", "https://eu.example.com"} {
		for _, hubFirst := range []bool{true, false} {
			c := newCluster(t)
			fromHub := func(e api.Event) {
				e.Unit.Unit.Destination, e.Time = destination, time.Now()
				c.send(e)
			}
			token := c.rig.token("eu", api.RoleAgent)
			check(t, c.report(token, "eu"))
			if hubFirst {
				fromHub(status(api.UnitDenied, "a"))
				c.expect("a refused")
			}
			check(t, c.report(token, "eu", api.Event{ID: rand.Text(), Time: time.Now(), Admission: &api.AdmissionEvent{
				Denied: true, Requester: api.Requester{Class: api.RequesterReconciler}, Object: named("a"), Violations: broken,
			}}))
			c.expect("a refused")
			fromHub(status(api.UnitDenied, "a"))
			c.expect("a refused")
			list, err := c.api("").Denials(t.Context(), api.DenialFilter{}, 10)
			check(t, err)
			d := list.Denials[0]
			if got := fmt.Sprint(d.Clusters(), len(d.Sightings), " ", d.Sightings[0].Hub); got != "[eu] 1 prod" {
				t.Errorf("to %s, hub first %t: got %s", destination, hubFirst, got)
			}
			fromHub(status(api.UnitHealthy))
			c.expect("a cleared")
			c.stop()
		}
	}
}
