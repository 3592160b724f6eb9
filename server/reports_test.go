package server

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/denials"
)

func (r *rig) report(token, cluster string, events ...api.Event) error {
	agent := api.AgentStatus{Instance: "agent-0", Policy: api.ActivePolicy{Revision: "abc"}}
	return r.api(token).Do(r.t.Context(), http.MethodPost, api.ReportsPath, api.AgentReport{Cluster: cluster, Agent: agent, Events: events}, nil)
}

func (r *rig) storedEvents(cluster string) int {
	r.t.Helper()
	count, err := r.db.EventsSince(r.t.Context(), cluster, time.Time{})
	check(r.t, err)
	return count
}

func TestReportsAreBoundToTheirClusterAndStoredOnce(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	token, event := r.token("prod", api.RoleAgent), api.Event{ID: "a", Time: time.Now()}
	if err := r.report(token, "staging", event); api.Status(err) != http.StatusForbidden {
		t.Errorf("a report for another cluster: %v", err)
	}
	if err := r.report(token, "prod", event, api.Event{Time: time.Now()}); api.Status(err) != http.StatusUnprocessableEntity || r.storedEvents("prod") != 0 {
		t.Errorf("an event without an id: %v", err)
	}
	check(t, r.report(token, "prod", event, event))
	r = r.restart()
	check(t, r.report(token, "prod", event))
	if prod, staging := r.storedEvents("prod"), r.storedEvents("staging"); prod != 1 || staging != 0 {
		t.Errorf("%d events of prod and %d of staging are stored, want 1 and 0", prod, staging)
	}
	members, err := r.db.Members(t.Context())
	if err != nil || len(members) != 1 || members[0].Cluster != "prod" || members[0].Kind != api.MemberAgent || members[0].Revision != "abc" {
		t.Errorf("the fleet is %+v, %v", members, err)
	}
}

func TestOneClusterCannotFloodTheServer(t *testing.T) {
	t.Parallel()
	r := startForUploads(t, Config{})
	token, events := r.token("prod", api.RoleAgent), make([]api.Event, api.MaxReportEvents)
	var err error
	sent := 0
	for ; err == nil && sent <= 100*denials.MaxEventsPerMinute; sent += len(events) {
		for i := range events {
			events[i] = api.Event{ID: fmt.Sprint(sent + i), Time: time.Now()}
		}
		err = r.report(token, "prod", events...)
	}
	if stored := r.storedEvents("prod"); api.Status(err) != http.StatusTooManyRequests || stored != sent-len(events) || stored < denials.MaxEventsPerMinute {
		t.Errorf("%d of %d events were stored, and then: %v", stored, sent, err)
	}
	check(t, r.report(token, "prod"))
	check(t, r.report(r.token("staging", api.RoleAgent), "staging", events...))
}
