package attribute

import (
	"fmt"
	"testing"

	"github.com/remit/remit/internal/api"
)

func (w *world) held(last api.UnitEvent, refused *api.Unit) string {
	w.t.Helper()
	holds, err := NewBacklog().Holds(w.t.Context(), w.begin(), "prod", api.Event{Policy: w.enforced, Unit: &last}, *refused)
	check(w.t, err)
	var commits []string
	for _, hold := range holds {
		commits = append(commits, w.named(hold.Commit))
	}
	return fmt.Sprint(commits)
}

func TestWhichPullRequestsAreHeldBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("one", denying)
	w.merge("bob", "Applied", files{"apps/shop/old.yaml": deployment("old")})
	w.merge("bob", "Cart", files{"apps/shop/cart.yaml": deployment("cart")})
	w.merge("bob", "Comment", files{"apps/shop/cart.yaml": "# The cart.\n" + deployment("cart")})
	w.merge("bob", "Elsewhere", files{"tenants/web.yaml": deployment("web")})
	w.merge("bob", "Namespace", files{"apps/namespace.yaml": "{apiVersion: v1, kind: Namespace, metadata: {name: search}}\n"})
	w.push("carol", "No pull request", apiWith("priority: 1"))
	w.merge("bob", "Removal", files{"apps/shop/old.yaml": ""})
	refused := w.unit("Applied")
	w.merge("bob", "Not fetched yet", files{"apps/shop/new.yaml": deployment("new"), "tenants/web.yaml": deployment("web", "priority: 1")})
	tenants := func(applied string) api.Unit {
		unit := *w.unit(applied)
		unit.Name, unit.Sources[0].Path, unit.Sources[0].Attempted = "tenants", "tenants", unit.Sources[0].Applied
		return unit
	}
	otherRepository := &api.Unit{Kind: api.KindKustomization, Sources: []api.UnitSource{{URL: "https://git.example.com/acme/infra"}}}
	application := *refused
	application.Kind = api.KindApplication

	for _, tc := range []struct {
		name    string
		last    api.UnitEvent
		refused *api.Unit
		want    string
	}{
		{"a refused unit", api.UnitEvent{Unit: *refused, State: api.UnitDenied}, refused, "[<Removal> <Cart>]"},
		{"a refused prune", api.UnitEvent{Unit: *refused, State: api.UnitDenied, Reason: "PruneFailed"}, refused, "[]"},
		{"an Application", api.UnitEvent{Unit: application, State: api.UnitDenied}, refused, "[]"},
		{"a dependant", api.UnitEvent{Unit: tenants("Applied"), State: api.UnitWaiting}, refused, "[<Elsewhere>]"},
		{"a dependant that was never applied", api.UnitEvent{Unit: tenants(""), State: api.UnitWaiting}, refused, "[<Elsewhere>]"},
		{"a dependant of another repository's unit", api.UnitEvent{Unit: tenants("Applied"), State: api.UnitWaiting}, otherRepository, "[<Not fetched yet> <Elsewhere>]"},
	} {
		if got := w.held(tc.last, tc.refused); got != tc.want {
			t.Errorf("%s holds %s, want %s", tc.name, got, tc.want)
		}
	}

	hold := api.Hold{Repository: w.finder.Lane(refused), Commit: w.commits["Cart"]}
	for applied, want := range map[string]string{"": "", "Applied": "", "Cart": "<Cart>", "Removal": "<Removal>"} {
		got, err := w.begin().AppliedWith(t.Context(), *w.unit(applied), hold)
		if err != nil || w.named(got) != want {
			t.Errorf("a unit at %q applied the cart with %q (%v), want %q", applied, w.named(got), err, want)
		}
	}
}

func TestWhetherGitStillHasAViolation(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("one", denying)
	w.merge("alice", "Break it", apiWith(onHost))
	ours, theirs := w.open(w.refused("Start")), w.open(w.refused("Start").byOtherGate())
	for _, step := range []struct {
		subject string
		change  files
		denial  api.Denial
		want    GitState
	}{
		{"Something else", apiWith(onHost, "priority: 1"), ours, StillViolates},
		{"Spoil the file", files{apiFile: "kind: [Deployment\napiVersion: apps/v1\n"}, ours, Unverified},
		{"Fix it", apiWith(), ours, Fixed},
		{"Another gate's rule cannot be run", unrelated("a"), theirs, Unverified},
		{"Remove it", files{apiFile: ""}, ours, Fixed},
	} {
		w.push("alice", step.subject, step.change)
		got, err := w.begin().StateInGit(t.Context(), step.denial, w.refused("Start").Sighting)
		if err != nil || got != step.want {
			t.Errorf("after %q it is %d (%v), want %d", step.subject, got, err, step.want)
		}
	}
}
