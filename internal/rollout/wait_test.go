package rollout

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"testing/synctest"
	"time"

	"github.com/remit/remit/internal/api"
)

func member(cluster, channel string, standing api.Standing) api.FleetMember {
	return api.FleetMember{Member: api.Member{Cluster: cluster, Instance: "agent-0", Channel: channel}, Standing: standing}
}

func fleetOf(members ...api.FleetMember) api.Fleet {
	return api.Fleet{Channels: []api.Release{{ReleaseID: stable(5)}}, Members: members}
}

func TestARolloutIsCompleteOnlyOnEvidence(t *testing.T) {
	current, channel := member("eu", "stable", api.StandingCurrent), Scope{Release: stable(0)}
	for _, tc := range []struct {
		name             string
		scope            Scope
		fleet            api.Fleet
		pending, refusal string
	}{
		{"another channel does not count", channel, fleetOf(current, member("us", "canary", api.StandingBehind)), "", ""},
		{"another cluster does not count", Scope{Clusters: []string{"eu"}}, fleetOf(current, member("us", "stable", api.StandingBehind)), "", ""},
		{"an agent without a channel counts", channel, fleetOf(current, member("us", "", api.StandingBehind)), "us agent-0 (behind)", ""},
		{"a stale agent is awaited", channel, fleetOf(member("us", "stable", api.StandingStale)), "us agent-0 (stale)", ""},
		{"silence is no success", channel, fleetOf(), "a report from any cluster", ""},
		{"a named cluster must report", Scope{Clusters: []string{"eu", "us"}}, fleetOf(current), "a report from us", ""},
		{"a later release is awaited", Scope{Release: stable(6)}, fleetOf(current), "the publication of stable/6", ""},
		{"an earlier release is superseded", Scope{Release: stable(4)}, fleetOf(current), "", "superseded: the channel serves stable/5"},
		{"the fleet must be of the commit's release", Scope{Release: stable(0), Commit: "abc1234"}, fleetOf(current), "commit abc1234 to reach channel stable", ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := tc.scope.judge(answers{fleet: tc.fleet, commit: api.CommitStatus{State: api.CommitServed, Sequence: 6}})
			if got.Awaited() != tc.pending || !says(err, tc.refusal) {
				t.Errorf("got %q, %v, want %q, %q", got.Awaited(), err, tc.pending, tc.refusal)
			}
		})
	}
}

// statuses answers with each status in turn, and then keeps to the last. The fleet in its answers is current.
type statuses []int

func (s *statuses) RoundTrip(*http.Request) (*http.Response, error) {
	answer := httptest.NewRecorder()
	answer.WriteHeader((*s)[0])
	if len(*s) > 1 {
		*s = (*s)[1:]
	}
	err := json.NewEncoder(answer).Encode(fleetOf(member("eu", "stable", api.StandingCurrent)))
	return answer.Result(), err
}

func TestAWaitOutlastsAnOutageButNotARefusal(t *testing.T) {
	for _, tc := range []struct {
		name    string
		answers statuses
		changes int
		want    string
	}{
		{"an outage is told once and waited out", statuses{503, 503, 503, 200}, 1, ""},
		{"an outage that lasts is no success", statuses{503}, 1, "503"},
		{"a refused token ends the wait", statuses{401, 200}, 0, "401"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				client, changes := api.NewClient("http://127.0.0.1", "", &http.Client{Transport: &tc.answers}), 0
				_, err := Scope{}.Wait(t.Context(), client, time.Minute, func(Progress, error) { changes++ })
				if !says(err, tc.want) || changes != tc.changes {
					t.Errorf("got %v after %d changes, want %q after %d", err, changes, tc.want, tc.changes)
				}
			})
		})
	}
}
