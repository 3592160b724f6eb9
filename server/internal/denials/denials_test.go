package denials

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/store"
	"github.com/remit/remit/server/internal/store/storetest"
)

func TestAMalformedReportIsRefusedWithItsReason(t *testing.T) {
	now, long := time.Unix(1000, 0), strings.Repeat("x", 129)
	good := api.Event{ID: long[:128], Time: now}
	for _, tc := range []struct {
		instance string
		events   []api.Event
		want     string
	}{
		{"agent-0", slices.Repeat([]api.Event{good}, 200), ""},
		{"agent-0", slices.Repeat([]api.Event{good}, 201), "the report has 201 events, over the limit of 200"},
		{"", nil, "the report has no agent.instance"},
		{"agent-0", []api.Event{good, {ID: long, Time: now}}, "event 1 needs an id of 1 to 128 bytes"},
		{"agent-0", []api.Event{{ID: "a"}}, "event 0 has no time"},
		{"agent-0", []api.Event{{ID: "a", Time: now, Audit: &api.AuditEvent{}}}, "event 0 needs an audit run of 1 to 128 bytes"},
	} {
		err := checkReport(api.AgentReport{Agent: api.AgentStatus{Instance: tc.instance}, Events: tc.events})
		if (err == nil) != (tc.want == "") || err != nil && err.Error() != tc.want {
			t.Errorf("got %v, want %q", err, tc.want)
		}
	}
}

func TestAnEventFromFarInTheFutureTakesTheServersTime(t *testing.T) {
	now := time.Date(2030, 6, 30, 12, 0, 0, 0, time.UTC)
	for _, tc := range []struct{ lead, want time.Duration }{{-time.Hour, -time.Hour}, {time.Minute, time.Minute}, {time.Hour, 0}} {
		t.Run("the agent's clock leads by "+tc.lead.String(), func(t *testing.T) {
			db := storetest.Open(t)
			report := api.AgentReport{Cluster: "prod", Agent: api.AgentStatus{Instance: "agent-0"}, Events: []api.Event{{ID: "a", Time: now.Add(tc.lead)}}}
			_, err := (&Service{db: db}).storeReport(t.Context(), report, now)
			releasetest.Check(t, err)
			stored, err := db.NextEvent(t.Context(), &store.EventTurn{}, now)
			releasetest.Check(t, err)
			if event, err := stored.Decode(); err != nil || !event.Time.Equal(now.Add(tc.want)) {
				t.Errorf("the event has the time %s, %v, want %s", event.Time, err, now.Add(tc.want))
			}
		})
	}
}

func TestWarningsCannotCrowdOutRefusals(t *testing.T) {
	for _, tc := range []struct {
		open int
		kind api.SightingKind
		room bool
	}{
		{19_999, api.SightingStored, true}, {20_000, api.SightingStored, false},
		{39_999, api.SightingApply, true}, {40_000, api.SightingApply, false},
	} {
		dropped := &counter{}
		in := &intake{Service: &Service{overflow: dropped}, open: new(tc.open)}
		room, err := in.makeRoom(t.Context(), tc.kind)
		if err != nil || room != tc.room || (dropped.count == 0) != tc.room || (*in.open > tc.open) != tc.room {
			t.Errorf("%+v: got %t, %v, with %d open and %d dropped", tc, room, err, *in.open, dropped.count)
		}
	}
}

type counter struct {
	prometheus.Counter
	count int
}

func (c *counter) Inc() { c.count++ }

func TestAnAuditEndsASightingOnlyIfNothingHoldsItOpen(t *testing.T) {
	workload, namespace := bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "api"}, bundles.ObjectRef{Kind: "Namespace", Name: "shop"}
	finds := func(object bundles.ObjectRef, rule string, enforcement bundles.Enforcement) api.AuditResult {
		return api.AuditResult{Workload: object, Violations: []api.Violation{{Rule: rule, Enforcement: enforcement}}}
	}
	refusedBy := func(gate string) api.AuditResult {
		return api.AuditResult{Workload: workload, Refused: []api.PodRefusal{{UnitDenial: api.UnitDenial{DeniedBy: gate}}}}
	}
	for _, tc := range []struct {
		name, gate string
		unenforced *api.Unenforced
		result     api.AuditResult
		want       api.Outcome
	}{
		{"another rule's finding does not hold it", api.DeniedByRemit, nil, finds(workload, "c", bundles.Deny), api.OutcomeCleared},
		{"one of its two rules holds it", api.DeniedByRemit, nil, finds(workload, "b", bundles.Deny), ""},
		{"a finding on its Namespace holds it", api.DeniedByRemit, nil, finds(namespace, "a", bundles.Deny), ""},
		{"an exemption for one rule leaves the other", api.DeniedByRemit, nil, api.AuditResult{Workload: workload, Exempted: []string{"a"}, Undecided: []string{"b"}}, ""},
		{"a warning holds a finding", api.DeniedByRemit, nil, finds(workload, "a", bundles.Warn), ""},
		{"a warning ends what was applied unenforced", api.DeniedByRemit, &api.Unenforced{}, finds(workload, "a", bundles.Warn), api.OutcomeRelaxed},
		{"another gate's refusal holds its own record", api.DeniedByKyverno, nil, refusedBy(api.DeniedByKyverno), ""},
		{"a third gate's refusal does not hold it", api.DeniedByKyverno, nil, refusedBy(api.DeniedByPodSecurity), api.OutcomeCleared},
	} {
		seen := api.Sighting{Violations: []api.Violation{{Rule: "a"}, {Rule: "b"}}, Unenforced: tc.unenforced}
		if got, text := audited(api.Denial{DeniedBy: tc.gate, Object: workload}, seen, []api.AuditResult{tc.result}, []string{"a", "b", "c"}); got != tc.want {
			t.Errorf("%s: the outcome is %q (%s), want %q", tc.name, got, text, tc.want)
		}
	}
}

func TestAUnitIsHeldUpByTheRefusalsThatItWaitsFor(t *testing.T) {
	unit := func(state api.UnitState, dependsOn ...string) api.Event {
		return api.Event{Unit: &api.UnitEvent{State: state, DependsOn: dependsOn}}
	}
	j := &jam{units: map[string]api.Event{
		"infra": unit(api.UnitDenied), "apps": unit(api.UnitWaiting, "infra", "unreported"), "jobs": unit(api.UnitWaiting, "apps"),
		"both": unit(api.UnitWaiting, "apps", "infra"), "paused": unit(api.UnitSuspended, "infra"), "behind-paused": unit(api.UnitWaiting, "paused"),
		"hen": unit(api.UnitWaiting, "egg"), "egg": unit(api.UnitWaiting, "hen"),
	}}
	for name, want := range map[string]string{"infra": "infra", "apps": "infra", "jobs": "infra", "both": "infra", "behind-paused": "", "hen": "", "unreported": ""} {
		if got := strings.Join(j.refusedAhead(name), " "); got != want {
			t.Errorf("%s is held up by %q, want %q", name, got, want)
		}
	}
}

func TestATeamWaitsOnlyOnceItsFaultIsFixedAndAnothersIsExplained(t *testing.T) {
	apps := api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: "apps"}
	for _, tc := range []struct {
		name       string
		own, other attribute.GitState
		cause      api.Cause
		want       string
		known      bool
	}{
		{"it is fixed and the other is not", attribute.Fixed, attribute.StillViolates, api.CausePullRequest, "other", true},
		{"it is not fixed", attribute.StillViolates, attribute.StillViolates, api.CausePullRequest, "", true},
		{"its rule cannot be run", attribute.Unverified, attribute.StillViolates, api.CausePullRequest, "", true},
		{"both are fixed", attribute.Fixed, attribute.Fixed, api.CausePullRequest, "", true},
		{"the other has no cause yet", attribute.Fixed, attribute.StillViolates, api.CausePending, "", false},
	} {
		other := api.Denial{ID: "other", Attribution: api.Attribution{Cause: tc.cause}}
		j := &jam{
			refusals: map[string][]refusal{apps.String(): {{api.Denial{ID: "own"}, tc.own}, {other, tc.other}}},
			states:   map[[2]string]attribute.GitState{{apps.String(), "own"}: tc.own},
		}
		blockers, known := j.waitOf("own", apps)
		got := ""
		for _, blocker := range blockers {
			got += blocker.Denial
		}
		if got != tc.want || known != tc.known {
			t.Errorf("%s: it waits for %q, %t, want %q, %t", tc.name, got, known, tc.want, tc.known)
		}
	}
}
