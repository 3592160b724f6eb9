package attribute

import (
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
)

// causeCase is a history that ends in a report, the answer as [world.describe] gives it, and a part of its explanation.
type causeCase struct {
	name       string
	story      func(w *world) sighting
	want, says string
}

func runCauses(t *testing.T, cases []causeCase) {
	t.Parallel()
	for _, tc := range cases {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t)
			answer := w.cause(tc.story(w))
			w.expect(w.describe(answer), tc.want, answer.Explanation, tc.says)
		})
	}
}

func TestACommitIsTheCause(t *testing.T) {
	runCauses(t, []causeCase{
		{"the middle of three pull requests", func(w *world) sighting {
			w.publish("one", denying)
			w.merge("bob", "Before", apiWith("priority: 1"))
			w.merge("alice", "Break", apiWith(onHost))
			w.merge("bob", "After", apiWith("priority: 2", onHost))
			return w.refused("Start")
		}, "pull-request, <Break> #2 by alice, apps/shop/api.yaml:8, for [shop]", "not in the one before it"},
		{"a direct push", func(w *world) sighting {
			w.publish("one", denying)
			w.push("bob", "Break", apiWith(onHost))
			return w.refused("Start")
		}, "direct-push, <Break> pushed by bob, apps/shop/api.yaml:7, for [shop]", "pushed to main with no pull request"},
		{"the second time that it was brought in", func(w *world) sighting {
			w.publish("one", denying)
			w.merge("bob", "Break", apiWith(onHost))
			w.merge("bob", "Fix", apiWith())
			w.merge("alice", "Again", apiWith(onHost))
			return w.refused("Start")
		}, "pull-request, <Again> #3 by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"before the file was moved and the object renamed", func(w *world) sighting {
			w.publish("one", denying)
			w.merge("alice", "Break", apiWith(onHost))
			w.merge("bob", "Move", files{apiFile: "", "apps/web.yaml": deployment("api", onHost)})
			w.merge("bob", "Rename", files{"apps/web.yaml": deployment("web", onHost)})
			return w.refused("Start").of("web")
		}, "pull-request, <Break> #1 by alice, apps/web.yaml:7, for [platform]", ""},
		{"the overlay that the unit applies, and not its twin", func(w *world) sighting {
			const base = "resources: [../../base]\n"
			w.publish("one", denying)
			w.push("carol", "Overlays", files{
				apiFile: "", "base/api.yaml": deployment("api"), "base/kustomization.yaml": "resources: [api.yaml]\n",
				"apps/dev/kustomization.yaml": base, "apps/shop/kustomization.yaml": base,
			})
			w.merge("bob", "Dev", files{"apps/dev/kustomization.yaml": base + hostPatch})
			w.merge("alice", "Prod", files{"apps/shop/kustomization.yaml": base + hostPatch})
			r := w.refused("Overlays")
			r.Unit.Sources[0].Path = "apps/shop"
			return r
		}, "pull-request, <Prod> #2 by alice, apps/shop/kustomization.yaml:2, for [shop]", ""},
		{"a patch in the unit", func(w *world) sighting {
			w.publish("one", denying)
			w.push("carol", "Unit", child())
			w.merge("alice", "Patch", child(hostPatch))
			return w.refused("Unit")
		}, "pull-request, <Patch> #1 by alice, cluster/apps.yaml:7, for [platform]", ""},
		{"the change that ended an old violation's allowance", func(w *world) sighting {
			w.push("carol", "Old", apiWith(onHost))
			w.publish("one", denying)
			w.merge("bob", "Scale", files{apiFile: deployment("api", onHost) + "  replicas: 2\n"})
			w.merge("alice", "Upgrade", files{apiFile: deployment("api", onHost, "priority: 1") + "  replicas: 2\n"})
			return w.refused("Old")
		}, "pull-request, <Upgrade> #2 by alice, apps/shop/api.yaml:7, for [shop]", "broke the rule before"},
		{"an audit's finding that is newer than the rule", func(w *world) sighting {
			w.publish("one", warning)
			w.merge("alice", "Break", apiWith(onHost))
			w.merge("bob", "After", unrelated("More."))
			return w.seen(api.SightingStored)
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"under an alias, and an abbreviated revision with no branch", func(w *world) sighting {
			w.publish("one", denying)
			w.merge("alice", "Break", apiWith(onHost))
			w.git("branch", "a-copy")
			r := w.refused("Start")
			source := &r.Unit.Sources[0]
			source.URL, source.Attempted = "git@mirror.example.com:gitops.git", api.SourceRevision{Name: w.tip[:12], Commit: w.tip[:12]}
			return r
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"commits between which nothing builds", func(w *world) sighting {
			w.publish("one", denying)
			w.push("carol", "Listed", files{"apps/kustomization.yaml": "resources: [shop/api.yaml]\n"})
			w.push("bob", "Missing", files{"apps/kustomization.yaml": "resources: [shop/web.yaml]\n", apiFile: ""})
			w.push("alice", "Added", files{"apps/shop/web.yaml": deployment("api", onHost)})
			return w.refused("Listed")
		}, "unknown, maybe <Missing> pushed by bob, maybe <Added> pushed by alice, apps/shop/web.yaml:7, for [shop]", "does not build between them"},
	})
}

func TestAReleaseIsTheCause(t *testing.T) {
	runCauses(t, []causeCase{
		{"the one that began to refuse, and not a later one", func(w *world) sighting {
			w.publish("one", warning)
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("two", strict)
			w.publish("three", strict.with(lax))
			return w.refused("Break")
		}, "policy-change, release two, apps/shop/api.yaml:7, for [shop]", "no author is at fault"},
		{"the one that ended the allowance", func(w *world) sighting {
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("one", denying)
			w.publish("two", strict)
			return w.refused("Break")
		}, "policy-change, release two, apps/shop/api.yaml:7, for [shop]", "no author is at fault"},
		{"for an audit, the one that began to flag it", func(w *world) sighting {
			w.publish("one", lax)
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("two", warning)
			w.merge("bob", "After", unrelated("More."))
			w.publish("three", denying)
			return w.seen(api.SightingStored)
		}, "policy-change, release two, apps/shop/api.yaml:7, for [shop]", "no author is at fault"},
		{"an exemption that has expired", func(w *world) sighting {
			w.publish("one", exempting(strict, "2026-01-01"))
			w.merge("alice", "Break", apiWith(onHost))
			r := w.seen(api.SightingController)
			r.FirstSeen = r.FirstSeen.AddDate(2, 0, 0)
			return r
		}, "policy-change, release one, apps/shop/api.yaml:7, for [shop]", "exemption expired at 2026-01-0"},
	})
}

func TestARuleThatTheServerCannotRun(t *testing.T) {
	runCauses(t, []causeCase{
		{"one commit changed the object", func(w *world) sighting {
			w.merge("alice", "Change", apiWith("hostPID: true"))
			w.merge("bob", "After", unrelated("More."))
			return w.refused("Start").byOtherGate()
		}, "pull-request, <Change> #1 by alice, apps/shop/api.yaml:1, for [shop]", "the only commit"},
		{"two did", func(w *world) sighting {
			w.merge("alice", "One", apiWith("hostPID: true"))
			w.merge("bob", "Two", apiWith("hostPID: true", "hostIPC: true"))
			return w.refused("Start").byOtherGate()
		}, "unknown, maybe <One> #1 by alice, maybe <Two> #2 by bob, apps/shop/api.yaml:1, for [shop]", "cannot run the rule"},
		{"none did", func(w *world) sighting {
			w.merge("bob", "After", unrelated("More."))
			return w.refused("Start").byOtherGate()
		}, "unknown, apps/shop/api.yaml:1, for [shop]", "has not changed since it was last applied"},
		{"the unit has never applied anything", func(w *world) sighting {
			w.merge("alice", "Add", files{"apps/shop/web.yaml": deployment("web", "hostPID: true")})
			w.merge("bob", "After", unrelated("More."))
			return w.refused("").of("web").byOtherGate()
		}, "pull-request, <Add> #1 by alice, apps/shop/web.yaml:1, for [shop]", "has never been applied"},
		{"no applied commit bounds the search", func(w *world) sighting {
			w.merge("alice", "Change", apiWith("hostPID: true"))
			return w.refused("").byOtherGate()
		}, "unknown, maybe <Change> #1 by alice, apps/shop/api.yaml:1, for [shop]", "whether it passed before"},
		{"a release that the server does not hold is followed by its field", func(w *world) sighting {
			w.enforced = api.ActivePolicy{Channel: "stable", Sequence: 7, Revision: "elsewhere"}
			w.merge("alice", "Break", apiWith(onHost))
			w.merge("bob", "After", apiWith(onHost, "priority: 1"))
			return w.refused("Start")
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", "the only commit"},
		{"and so is one whose key is not trusted", func(w *world) sighting {
			w.publishWith(releasetest.NewKey(w.t), "one", denying)
			w.merge("alice", "Break", apiWith(onHost))
			return w.refused("Start")
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", "the only commit"},
	})
}

func TestNoCommitOrReleaseIsTheCause(t *testing.T) {
	enforcing := func(story func(w *world) sighting) func(w *world) sighting {
		return func(w *world) sighting { w.publish("one", denying); return story(w) }
	}
	runCauses(t, []causeCase{
		{"a person's refused write of a managed object", enforcing(func(w *world) sighting {
			return w.seen(api.SightingDirect).by(api.RequesterPerson)
		}), "bypassed-git, dave, for [shop]", "straight to the API server"},
		{"a person's refused write of another object", func(w *world) sighting {
			return w.seen(api.SightingDirect).by(api.RequesterPerson).withoutUnit()
		}, "bypassed-git, dave, for []", "straight to the API server"},
		{"a service changed the live object", enforcing(func(w *world) sighting {
			return w.seen(api.SightingStored).by(api.RequesterService)
		}), "bypassed-git, dave, for [shop]", "at <Start>, passes the rule"},
		{"an audit finds what git does not have", enforcing(func(w *world) sighting {
			return w.seen(api.SightingStored)
		}), "unknown, for [shop]", "at <Start>, passes the rule"},
		{"an apply is refused that passes in git", enforcing(func(w *world) sighting {
			return w.refused("Start")
		}), "unknown, apps/shop/api.yaml:6, for [shop]", "only in the cluster"},
		{"no unit manages it, and a route gives the team", func(w *world) sighting {
			r := w.seen(api.SightingStored).withoutUnit()
			r.object.Namespace = "search"
			return r
		}, "bypassed-git, for [search]", "No Flux or Argo CD unit"},
		{"a reconciler that the agent cannot see", func(w *world) sighting {
			return w.refused("").by(api.RequesterReconciler).withoutUnit()
		}, "unknown, for []", "cannot see"},
		{"an audit's finding in what a hub applies", func(w *world) sighting {
			r := w.seen(api.SightingStored).withoutUnit()
			r.Marked = true
			return r
		}, "unknown, for []", "a unit that is not in this cluster"},
		{"a repository that the routing file does not name", func(w *world) sighting {
			r := w.refused("Start")
			r.Unit.Sources[0].URL = "https://git.example.com/acme/other.git"
			return r
		}, "unknown, for []", "routing file"},
		{"a commit that the repository does not have", func(w *world) sighting {
			w.tip = strings.Repeat("e", 40)
			return w.refused("Start")
		}, "unknown, for []", "is on no branch"},
		{"an object of a chart that the server may not fetch", func(w *world) sighting {
			w.merge("alice", "Chart", files{"apps/shop/release.yaml": farRelease})
			w.merge("bob", "After", unrelated("More."))
			r := w.refused("").of("far")
			r.Unit = &api.Unit{Kind: api.KindHelmRelease, Namespace: "shop", Name: "far", Parent: r.Unit}
			return r
		}, "unknown, maybe <Chart> #1 by alice, apps/shop/release.yaml:1, for [shop]", "cannot render the object"},
	})
}

const farRelease = `apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: far, namespace: shop}
spec:
  chart: {spec: {chart: far, sourceRef: {kind: HelmRepository, name: far}}}
  values: {password: hunter2}
`

func TestAnAnswerSaysHowToUndoAndShowsTheLines(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("one", denying)
	w.mergeWithCommit("alice", "Break", apiWith(onHost))
	r := w.refused("Start")
	a := w.cause(r)
	got := w.line(a.Revert, a.Branch, fmt.Sprint(a.Commit.Pull.Approvers), a.Commit.ClaimedAuthor, fmt.Sprint(a.Owners), strings.TrimPrefix(a.Location.URL, w.forge.Config().URL))
	if want := "git revert -m 1 <Merge>, main, [carol], Test Author <author@example.com>, [acme/shop], /acme/gitops/blob/<Merge>/apps/shop/api.yaml#L7"; got != want {
		t.Errorf("\ngot  %s\nwant %s", got, want)
	}
	if lines := a.Location.Lines; len(lines) != 6 || lines[4] != (api.SourceLine{Number: 7, Text: "      " + onHost}) {
		t.Errorf("the lines are %v", lines)
	}
	if lane := w.finder.Lane(r.Unit); lane != a.Repository || w.finder.Lane(nil) != "" {
		t.Errorf("the lane is %q, for the repository %q", lane, a.Repository)
	}
}

func TestNoLinesAreShownThatMayHoldAPassword(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.merge("alice", "Add", files{
		"apps/shop/release.yaml": farRelease,
		"apps/shop/secret.yaml":  "apiVersion: v1\nkind: Secret\nmetadata: {name: far, namespace: shop}\nstringData: {password: hunter2}\n",
	})
	for _, kind := range []string{"Secret", api.KindHelmRelease} {
		r := w.refused("Start").of("far").byOtherGate()
		r.object.Kind = kind
		if at := w.cause(r).Location; at == nil || len(at.Lines) > 0 {
			t.Errorf("a %s is at %+v", kind, at)
		}
	}
}

func TestASearchThatFailsStillGivesTheRoutedTeam(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	r := w.refused("Start")
	r.object.Namespace = "search"
	w.forge.ServeGit("")
	answer, err := w.begin().Cause(t.Context(), r.object, r.deniedBy, r.Sighting)
	if err == nil || !strings.Contains(err.Error(), "fetch "+w.url()) || w.describe(answer) != "for [search]" {
		t.Errorf("got %s, and the error %v", w.describe(answer), err)
	}
	if _, err := w.finder.Forge("git.example.com/acme/other"); err == nil || !strings.Contains(err.Error(), "no longer names") {
		t.Errorf("an unknown repository gave %v", err)
	}
}
