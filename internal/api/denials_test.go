package api

import (
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
)

func TestAFilterSurvivesItsQuery(t *testing.T) {
	want := DenialFilter{
		Search: "#412 shop/api", State: DenialOpen, Severity: SeverityWarning, Cause: CauseBypass, Team: NoTeam, Cluster: "eu",
		Rule: "a&b", Namespace: "shop", Author: "alice", Since: time.Date(2030, 6, 30, 12, 0, 0, 0, time.UTC), Offset: 50,
	}
	if got, err := ParseDenialFilter(want.Query()); got != want || err != nil {
		t.Errorf("got %+v, %v, want %+v", got, err, want)
	}
}

func TestAFilterThatCannotBeMeantIsRefused(t *testing.T) {
	for _, tc := range []struct{ name, value, want, hint string }{
		{"state", "opne", `"opne" is not a state`, "did you mean open?"},
		{"severity", "critical", `"critical" is not a severity`, "refused, warning"},
		{"since", "2030-06-30", "not a time", "2030-06-30T12:00:00Z"},
		{"offset", "-1", "not a count", ""},
		{"offset", "ten", "not a count", ""},
	} {
		_, err := ParseDenialFilter(url.Values{tc.name: {tc.value}})
		if err == nil || !strings.Contains(err.Error(), tc.want) || !strings.Contains(diag.Hint(err), tc.hint) {
			t.Errorf("%s=%s gives %v (%s), want %s (%s)", tc.name, tc.value, err, diag.Hint(err), tc.want, tc.hint)
		}
	}
}

func TestOnlyOpenSightingsMakeADenialWorseThanRefused(t *testing.T) {
	gone, unenforced := []bundles.ObjectRef{{Kind: "Job", Name: "migrate"}}, &Unenforced{GateOff: true}
	for _, tc := range []struct {
		name      string
		sightings []Sighting
		want      DenialStanding
	}{
		{"one cluster of two has applied it", []Sighting{{}, {Unenforced: unenforced}}, "applied-unenforced"},
		{"a missing object is the more urgent", []Sighting{{Unenforced: unenforced}, {Gone: gone}}, "gone"},
		{"both have ended where they happened", []Sighting{{Gone: gone, Unenforced: unenforced, Ended: &Evidence{}}, {}}, "refused"},
	} {
		if got := (Denial{Severity: SeverityRefused, Sightings: tc.sightings}).Standing(); got != tc.want {
			t.Errorf("%s: the standing is %s, want %s", tc.name, got, tc.want)
		}
	}
}

func TestADenialWaitsOnlyIfItIsFixedForEveryClusterThatRefusesIt(t *testing.T) {
	a, both := Sighting{WaitingFor: []Blocker{{Denial: "a"}}}, Sighting{WaitingFor: []Blocker{{Denial: "a"}, {Denial: "b"}}}
	for _, tc := range []struct {
		name      string
		sightings []Sighting
		want      string
	}{
		{"each blocker is named once", []Sighting{a, both}, "ab"},
		{"one cluster still has the fault", []Sighting{a, {}}, ""},
		{"a cluster where it has ended does not count", []Sighting{{Ended: &Evidence{}}, a}, "a"},
	} {
		got := ""
		for _, blocker := range (Denial{Sightings: tc.sightings}).WaitingFor() {
			got += blocker.Denial
		}
		if got != tc.want {
			t.Errorf("%s: it waits for %q, want %q", tc.name, got, tc.want)
		}
	}
}

func TestAFullTimelineKeepsItsOldestAndNewestEntriesOnceAndInOrder(t *testing.T) {
	const last = 2 * MaxTimeline
	var d Denial
	note := func(second int, zone *time.Location) {
		d.Note(time.Unix(int64(second), 0).In(zone), TimelineSeen, "prod", strconv.Itoa(second))
	}
	for second := 1; second <= last; second++ {
		note(second, time.UTC)
	}
	note(0, time.UTC)
	note(last, time.FixedZone("east", 3600))
	if len(d.Timeline) != MaxTimeline {
		t.Fatalf("the timeline has %d entries, want %d", len(d.Timeline), MaxTimeline)
	}
	for place, want := range map[int]int{0: 0, 1: 1, MaxTimeline - 2: last - 1, MaxTimeline - 1: last} {
		if got := d.Timeline[place].Text; got != strconv.Itoa(want) {
			t.Errorf("entry %d is of second %s, want %d", place, got, want)
		}
	}
}
