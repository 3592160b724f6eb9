package fleet

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

var (
	noon   = time.Date(2026, 1, 2, 12, 0, 0, 0, time.UTC)
	stable = api.Release{ReleaseID: api.ReleaseID{Channel: "stable", Sequence: 20}, Revisions: api.Revisions{Cluster: "c2", Forge: "f2"}}
)

func ago(minutes int) time.Time { return noon.Add(-time.Duration(minutes) * time.Minute) }

// pod is a current agent that ran from first to last minutes ago.
func pod(name string, first, last int) api.Member {
	return api.Member{
		Cluster: "prod", Instance: name, Kind: api.MemberAgent, Channel: "stable", Revision: "c2", Sequence: 20,
		FirstSeen: ago(first), LastSeen: ago(last), LastPull: ago(last),
	}
}

func TestStanding(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(m *api.Member)
		want   api.Standing
	}{
		{"the newest release", func(*api.Member) {}, api.StandingCurrent},
		{"the same content under an earlier sequence", func(m *api.Member) { m.Sequence = 19 }, api.StandingBehind},
		{"a release that the database lost", func(m *api.Member) { m.Sequence = 21 }, api.StandingAhead},
		{"no report lately", func(m *api.Member) { m.LastSeen = ago(4) }, api.StandingStale},
		{"reports, and cannot pull", func(m *api.Member) { m.LastPull = ago(4) }, api.StandingStale},
		{"has never pulled", func(m *api.Member) { m.LastPull = time.Time{} }, api.StandingStale},
		{"just started", func(m *api.Member) { m.FirstSeen, m.LastPull, m.Sequence, m.Revision = noon, time.Time{}, 0, "" }, api.StandingBehind},
		{"no bundle, on a channel with no release", func(m *api.Member) { m.Channel, m.Sequence, m.Revision = "typo", 0, "" }, api.StandingBehind},
		{"an OPA with the forge bundle", func(m *api.Member) { m.Kind, m.Sequence, m.Revision = api.MemberOPA, 0, "f2" }, api.StandingCurrent},
		{"an OPA with earlier content", func(m *api.Member) { m.Kind, m.Sequence, m.Revision = api.MemberOPA, 0, "c1" }, api.StandingBehind},
	} {
		m := pod("a", 60, 0)
		tc.change(&m)
		fleet := survey{noon, api.DefaultStaleAfter}.of([]api.Member{m}, []api.Release{stable}, nil)
		if got := fleet.Members[0].Standing; got != tc.want {
			t.Errorf("%s: %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestWhoIsLeftOut(t *testing.T) {
	elsewhere := pod("b", 11, 0)
	elsewhere.Cluster = "dev"
	for _, tc := range []struct {
		name    string
		members []api.Member
		want    string
	}{
		{"a replaced Pod", []api.Member{pod("a", 600, 10), pod("b", 11, 0)}, "b"},
		{"replaced twice", []api.Member{pod("a", 600, 20), pod("b", 21, 10), pod("c", 10, 0)}, "c"},
		{"one newcomer for two silent Pods", []api.Member{pod("a", 600, 10), pod("b", 599, 10), pod("c", 10, 0)}, "b c"},
		{"one of two replicas is cut off", []api.Member{pod("a", 600, 10), pod("b", 599, 0)}, "a b"},
		{"scaled down long ago", []api.Member{pod("a", 600, 61), pod("b", 599, 0)}, "b"},
		{"a silent cluster stays", []api.Member{pod("a", 9000, 6000), pod("b", 8999, 6000)}, "a b"},
		{"another cluster's newcomer", []api.Member{pod("a", 600, 10), elsewhere}, "a b"},
	} {
		var got []string
		for _, m := range (survey{noon, api.DefaultStaleAfter}).of(tc.members, nil, nil).Members {
			got = append(got, m.Instance)
		}
		if strings.Join(got, " ") != tc.want {
			t.Errorf("%s: listed %v, want %s", tc.name, got, tc.want)
		}
	}
}

func TestClustersThatNeverReportedAreNamed(t *testing.T) {
	var tokens []store.Token
	for _, cluster := range []string{"new", "prod", "", "edge", "new"} {
		tokens = append(tokens, store.Token{Token: api.Token{Cluster: cluster}})
	}
	got := survey{noon, time.Minute}.of([]api.Member{pod("a", 1, 0)}, nil, tokens).Unheard
	if !slices.Equal(got, []string{"edge", "new"}) {
		t.Errorf("unheard: %v", got)
	}
}
