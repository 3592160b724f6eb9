package web

import (
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/gate"
	"github.com/remit/remit/server/internal/store"
)

func TestAChartsHoursAndDaysAreInUTCAndEndWithThePresentOne(t *testing.T) {
	now := time.Date(2030, 7, 1, 1, 15, 0, 0, time.FixedZone("India", 5*3600+1800))
	want := map[string][2]string{"24h": {"29 Jun 20:00", "30 Jun 19:00"}, "7d": {"24 Jun", "30 Jun"}, "30d": {"1 Jun", "30 Jun"}, "90d": {"2 Apr", "30 Jun"}}
	for _, period := range periods {
		dates := newChart(store.Activity{}, period.upTo(now)).Dates()
		if got := [2]string{dates[0], dates[2]}; got != want[period.name] {
			t.Errorf("%s runs over %q, want %q", period.name, got, want[period.name])
		}
	}
}

func TestAChartHasOneScaleAndSomeHeightEvenIfEmpty(t *testing.T) {
	for _, tc := range []struct {
		activity         store.Activity
		opened, resolved int
		box              string
	}{
		{store.Activity{}, 0, 0, "0 -1 3 2"},
		{store.Activity{Opened: []int{1, 0, 2}, Resolved: []int{0, 5, 1}}, 3, 6, "0 -5 3 10"},
	} {
		if got := newChart(tc.activity, store.Period{Step: day, Steps: 3}); got.Opened != tc.opened || got.Resolved != tc.resolved || got.ViewBox() != tc.box {
			t.Errorf("%v gives %+v in %q, want %d opened and %d resolved in %q", tc.activity, got, got.ViewBox(), tc.opened, tc.resolved, tc.box)
		}
	}
}

func TestAReleasesChangesAreNamedInOrderAndColoured(t *testing.T) {
	before := map[string]string{"same": "x\n", "old": "gone\n", "edited": "kept\nwarn\n"}
	after := map[string]string{"same": "x\n", "new": "-1\n", "edited": "kept\ndeny\n"}
	var got []string
	for _, c := range compare(before, after) {
		got = append(got, c.Name+" "+c.Verb)
		for _, line := range c.Lines {
			if line.Class != "hunk" {
				got = append(got, line.Class+":"+line.Text)
			}
		}
	}
	want := []string{"edited changed", ": kept", "minus:-warn", "plus:+deny", "new added", "plus:+-1", "old removed", "minus:-gone"}
	if !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestARulesLinkLeadsBackToItWhateverItsName(t *testing.T) {
	e := echo.New()
	e.GET("/rules/:rule", func(c echo.Context) error {
		return c.String(http.StatusOK, pathParameter(c, "rule")+" on "+c.QueryParam("channel"))
	})
	for _, rule := range []string{"no-host-pid", "labels/check team", "why?#not", "100%", "a%2Fb", "a%2Fb/c", "a,b;c", "größe"} {
		answer := httptest.NewRecorder()
		e.ServeHTTP(answer, httptest.NewRequest(http.MethodGet, ruleAddress(rule, "canary"), nil))
		if got := answer.Body.String(); got != rule+" on canary" {
			t.Errorf("the link to %q leads to %q", rule, got)
		}
	}
}

func TestADecisionSaysWhoCountedAndWhoDidNot(t *testing.T) {
	approval := func(login, dropped string) forge.Approval {
		return forge.Approval{By: forge.NewUser(1, login), Dropped: dropped}
	}
	outcome := &pr.Outcome{
		People:  bundles.PullRequest{Author: "alice", Pushers: []string{"alice", "bob"}, Teams: map[string][]string{"acme/shop": {"alice", "carol"}, "acme/security": {}}},
		Reviews: []forge.Approval{approval("bob", "pushed to it"), approval("carol", "")},
	}
	// The members of acme/finance were not looked up, so nobody is said to be outside it.
	got := peopleOf(outcome, []gate.Approvers{{Name: "acme/security"}, {Name: "acme/shop"}, {Name: "acme/finance"}})
	want := []person{
		{Login: "alice", Teams: "acme/shop", Part: "author"},
		{Login: "bob", Part: "pushed"},
		{Login: "bob", Part: "approved", Dropped: "pushed to it"},
		{Login: "carol", Teams: "acme/shop", Part: "approved", Outside: []string{"acme/security"}},
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAnErrorPageNeedsNoDatabaseAndRunsNoScript(t *testing.T) {
	answer := httptest.NewRecorder()
	c := echo.New().NewContext(httptest.NewRequest(http.MethodGet, "/", nil), answer)
	if err := New(nil, nil).Error(c, api.Error{Status: http.StatusServiceUnavailable, Message: "<script>one", Hint: "<script>two"}); err != nil {
		t.Fatal(err)
	}
	if body := answer.Body.String(); answer.Code != http.StatusServiceUnavailable || strings.Contains(body, "<script") || strings.Count(body, "&lt;script&gt;") != 2 {
		t.Errorf("got %d %s", answer.Code, body)
	}
	policy := answer.Header().Get("Content-Security-Policy")
	if !strings.Contains(policy, "default-src 'none'") || strings.Contains(policy, "script-src") {
		t.Errorf("the page's policy is %q", policy)
	}
	if got := answer.Header().Get("Cache-Control"); got != "no-store" {
		t.Errorf("Cache-Control is %q, want no-store", got)
	}
}
