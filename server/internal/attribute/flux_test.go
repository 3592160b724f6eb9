package attribute

import (
	"strings"
	"testing"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
)

// ranAhead has the unit's status show that its settings changed after it had recorded the commit.
func (r sighting) ranAhead() sighting {
	r.Unit.SettingsChanged = true
	return r
}

func variable(value string) files { return child("postBuild: {substitute: {HOST: '" + value + "'}}") }

func TestAChildThatRanAheadOfItsParent(t *testing.T) {
	runCauses(t, []causeCase{
		{"a patch, in the commit that it calls applied", func(w *world) sighting {
			w.push("carol", "Unit", child())
			w.publish("one", lax)
			w.publish("two", denying)
			w.merge("alice", "Patch", child(hostPatch))
			return w.refused("Patch")
		}, "pull-request, <Patch> #1 by alice, cluster/apps.yaml:7, for [platform]", "not in the one before it"},
		{"a variable, before later changes that came with it", func(w *world) sighting {
			w.push("carol", "Unit", variable("false").with(apiWith("hostNetwork: ${HOST}")))
			w.publish("one", denying)
			w.merge("alice", "Variable", variable("true"))
			w.merge("bob", "Timeout", child("postBuild: {substitute: {HOST: 'true'}}", "timeout: 1m"))
			w.merge("bob", "Upgrade", apiWith("hostNetwork: ${HOST}", "priority: 1"))
			return w.refused("Timeout")
		}, "pull-request, <Variable> #1 by alice, cluster/apps.yaml:7, for [platform]", ""},
		{"a variable in a ConfigMap", func(w *world) sighting {
			settings := func(value string) files {
				return files{"cluster/settings.yaml": "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: settings, namespace: flux-system}\ndata: {HOST: '" + value + "'}\n"}
			}
			w.push("carol", "Unit", child("postBuild: {substituteFrom: [{kind: ConfigMap, name: settings}]}").with(settings("false")).with(apiWith("hostNetwork: ${HOST}")))
			w.publish("one", denying)
			w.merge("alice", "Variable", settings("true"))
			w.merge("bob", "Upgrade", apiWith("hostNetwork: ${HOST}", "priority: 1"))
			return w.refused("Variable")
		}, "pull-request, <Variable> #1 by alice, cluster/settings.yaml:4, for [platform]", ""},
		{"a patch that ends an old violation's allowance", func(w *world) sighting {
			w.push("carol", "Unit", child().with(apiWith(onHost)))
			w.publish("one", denying)
			w.merge("alice", "Image", child("images: [{name: web, newTag: '2'}]"))
			return w.refused("Image")
		}, "pull-request, <Image> #1 by alice, apps/shop/api.yaml:7, for [shop]", "broke the rule before"},
		{"a patch that was applied before the rule came", func(w *world) sighting {
			w.push("carol", "Unit", child())
			w.publish("one", lax)
			w.merge("alice", "Patch", child(hostPatch))
			w.publish("two", strict)
			return w.refused("Patch")
		}, "policy-change, release two, cluster/apps.yaml:7, for [platform]", "the release before it let the object pass"},
		{"another gate, where the status shows it", func(w *world) sighting {
			w.push("carol", "Unit", child())
			w.merge("alice", "Patch", child(hostPatch))
			return w.refused("Patch").byOtherGate().ranAhead()
		}, "pull-request, <Patch> #1 by alice, apps/shop/api.yaml:1, for [shop]", "the unit's own settings"},
		{"another gate, where it does not", func(w *world) sighting {
			w.push("carol", "Unit", child())
			w.merge("alice", "Patch", child(hostPatch))
			return w.refused("Patch").byOtherGate()
		}, "unknown, maybe <Patch> #1 by alice, apps/shop/api.yaml:1, for [shop]", "before those reach it"},
		{"another gate, and a parent in another repository", func(w *world) sighting {
			return w.refused("Start").byOtherGate().ranAhead()
		}, "unknown, apps/shop/api.yaml:1, for [shop]", "changed elsewhere"},
	})
}

func TestAReleaseIsBlamedOnlyOnEvidence(t *testing.T) {
	runCauses(t, []causeCase{
		{"a violation that got in after the rule", func(w *world) sighting {
			w.publish("one", strict)
			w.merge("alice", "Break", apiWith(onHost))
			return w.refused("Break")
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"the release before cannot be opened", func(w *world) sighting {
			w.publishWith(releasetest.NewKey(w.t), "one", strict.with(lax))
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("two", strict)
			return w.refused("Break")
		}, "unknown, apps/shop/api.yaml:7, for [shop]", "neither a commit nor a release"},
		{"the release before was stricter", func(w *world) sighting {
			w.publish("one", strict)
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("two", denying)
			return w.seen(api.SightingApply)
		}, "pull-request, <Break> #1 by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"there was no release before", func(w *world) sighting {
			w.merge("alice", "Break", apiWith(onHost))
			w.publish("one", strict)
			return w.refused("Break")
		}, "policy-change, release one, apps/shop/api.yaml:7, for [shop]", "the channel's first"},
		{"the server does not hold the release", func(w *world) sighting {
			return w.refused("Start")
		}, "unknown, apps/shop/api.yaml:6, for [shop]", "does not hold the release"},
		{"a value comes from a Secret", func(w *world) sighting {
			w.publish("one", denying)
			w.push("carol", "Unit", fromSecret)
			w.merge("bob", "After", unrelated("More."))
			return w.refused("Unit")
		}, "unknown, apps/shop/api.yaml:7, for [shop]", "a variable from a Secret"},
		{"and an audit finds it", func(w *world) sighting {
			w.publish("one", warning)
			w.push("carol", "Unit", fromSecret)
			return w.seen(api.SightingStored)
		}, "unknown, apps/shop/api.yaml:7, for [shop]", "a variable from a Secret"},
	})
}

var fromSecret = child("postBuild: {substituteFrom: [{kind: Secret, name: values}]}").with(apiWith("hostNetwork: ${HOST}")).with(files{
	"cluster/values.yaml": "apiVersion: v1\nkind: Secret\nmetadata: {name: values, namespace: flux-system}\nstringData: {HOST: 'true'}\n",
})

func TestWithheldWordsComeFromGitWhereGitHasTheValue(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("one", denying)
	w.merge("alice", "Plain", apiWith(onHost))
	if a := w.cause(w.refused("Start")); a.Message != "hostNetwork is true" {
		t.Errorf("for a value in git, the words are %q", a.Message)
	}
	w.merge("alice", "Secret", fromSecret)
	if a := w.cause(w.refused("Start")); !strings.HasPrefix(a.Message, `it does not meet "The title of host"`) || a.Fix != "The fix for host." {
		t.Errorf("for a value in a Secret, the words are %q and %q", a.Message, a.Fix)
	}
}

var keeping = rule("host", "apps/Deployment", "operations: [DELETE]", `violation contains {"msg": "it is kept"} if input.review.oldObject`)

// pruned is the refusal of Flux's deletion of shop/api.
func (w *world) pruned(applied string) sighting {
	r := w.refused(applied)
	r.Deletion, r.Violations = true, []api.Violation{{Rule: "host", Message: "it is kept"}}
	return r
}

func TestARefusedPrune(t *testing.T) {
	other := files{"apps/other.yaml": deployment("other")}
	runCauses(t, []causeCase{
		{"is blamed on the removal, and goes to the file's owners", func(w *world) sighting {
			w.push("carol", "Unit", child().with(other))
			w.merge("bob", "Remove", files{apiFile: ""})
			w.merge("alice", "After", unrelated("More."))
			return w.pruned("Unit")
		}, "pull-request, <Remove> #1 by bob, apps/shop/api.yaml:1, for [shop]", "tries to delete it"},
		{"also when the file stays and is no longer listed", func(w *world) sighting {
			w.push("carol", "Listed", child().with(other).with(files{"apps/kustomization.yaml": "resources: [shop/api.yaml, other.yaml]\n"}))
			w.merge("bob", "Unlist", files{"apps/kustomization.yaml": "resources: [other.yaml]\n"})
			return w.pruned("")
		}, "pull-request, <Unlist> #1 by bob, apps/shop/api.yaml:1, for [shop]", "tries to delete it"},
		{"not on a commit that only broke the build", func(w *world) sighting {
			w.push("carol", "Listed", child().with(other).with(files{"apps/kustomization.yaml": "resources: [shop/api.yaml, other.yaml]\n"}))
			w.merge("alice", "Typo", files{"apps/kustomization.yaml": "resources: [shop/api.yaml, otter.yaml]\n"})
			w.merge("bob", "Unlist", files{"apps/kustomization.yaml": "resources: [other.yaml]\n"})
			return w.pruned("Listed")
		}, "unknown, maybe <Typo> #1 by alice, maybe <Unlist> #2 by bob, apps/shop/api.yaml:1, for [shop]", "does not build"},
		{"the removal of the whole unit is found in its parent", func(w *world) sighting {
			w.push("carol", "Unit", child().with(files{"cluster/other.yaml": deployment("other")}))
			unit := w.unit("Unit")
			w.merge("bob", "Retire", files{"cluster/apps.yaml": "", apiFile: ""})
			r := w.pruned("Unit")
			unit.Parent, r.Unit = r.Unit, unit
			unit.Parent.Name, unit.Parent.Sources[0].Path = "root", "cluster"
			return r
		}, "pull-request, <Retire> #1 by bob, apps/shop/api.yaml:1, for [shop]", "tries to delete it"},
	})
}

func TestAnotherGateRefusesThePods(t *testing.T) {
	pods := func(w *world, admitted api.PodsAdmitted) sighting {
		r := w.seen(api.SightingController).byOtherGate()
		r.Admitted = admitted
		return r
	}
	runCauses(t, []causeCase{
		{"one template since the last that had Pods", func(w *world) sighting {
			w.merge("bob", "Before", apiWith("priority: 1"))
			admitted := w.now()
			w.merge("alice", "Change", apiWith("hostPID: true"))
			w.merge("bob", "Scale", files{apiFile: deployment("api", "hostPID: true") + "  replicas: 2\n"})
			return pods(w, api.PodsAdmitted{Template: admitted})
		}, "pull-request, <Change> #2 by alice, apps/shop/api.yaml:5, for [shop]", "admitted no Pod of it"},
		{"two", func(w *world) sighting {
			admitted := w.now()
			w.merge("alice", "One", apiWith("hostPID: true"))
			w.merge("bob", "Two", apiWith("hostPID: true", "priority: 1"))
			return pods(w, api.PodsAdmitted{Template: admitted})
		}, "unknown, maybe <One> #1 by alice, maybe <Two> #2 by bob, apps/shop/api.yaml:5, for [shop]", "tell them apart"},
		{"none", func(w *world) sighting {
			w.merge("alice", "Change", apiWith("hostPID: true"))
			return pods(w, api.PodsAdmitted{Template: w.now()})
		}, "unknown, maybe <Change> #1 by alice, apps/shop/api.yaml:5, for [shop]", "whether it passed before"},
		{"a new workload", func(w *world) sighting {
			w.merge("alice", "Add", files{"apps/shop/web.yaml": deployment("web", "hostPID: true")})
			return pods(w, api.PodsAdmitted{Never: true}).of("web")
		}, "pull-request, <Add> #1 by alice, apps/shop/web.yaml:5, for [shop]", "admitted no Pod of it"},
	})
}

// following has the unit's source name its revision so.
func (r sighting) following(name string, pin api.Pin) sighting {
	source := &r.Unit.Sources[0]
	source.Attempted.Name, source.Pin = name+source.Attempted.Commit, pin
	return r
}

func TestWhatTheSourceFollows(t *testing.T) {
	t.Parallel()
	w := newWorld(t)
	w.publish("one", denying)
	w.merge("alice", "Break", apiWith(onHost))
	w.git("tag", "v1.2.0")
	w.git("branch", "release")
	w.forge.PushCommit("bob", "release", w.tip)
	argo := func(name string) api.Pin { return api.Pin{Kind: api.PinRevision, Name: name} }
	for _, tc := range []struct {
		revision string
		pin      api.Pin
		want     string
	}{
		{"main@sha1:", api.Pin{}, "main"},
		{"refs/heads/release@sha1:", api.Pin{}, "release"},
		{"v1.2.0@sha1:", api.Pin{}, "main, tag, v1.2.0"},
		{"refs/tags/v1.2.0@sha1:", api.Pin{}, "main, tag, v1.2.0"},
		{"v1.2.0@sha1:", api.Pin{Kind: api.PinRange, Name: "1.x"}, "main, semver, 1.x"},
		{"main@sha1:", api.Pin{Kind: api.PinCommit, Name: w.tip}, "main, commit, <Break>"},
		{"", argo("HEAD"), "main"},
		{"", argo("release"), "release"},
		{"", argo("v1.2.0"), "main, tag, v1.2.0"},
		{"", argo("1.*"), "main, semver, 1.*"},
		{"", argo(w.tip[:10]), "main, commit, <Break>"},
	} {
		a := w.cause(w.refused("Start").following(tc.revision, tc.pin))
		// Bob only made a branch from Alice's merge.
		if got := w.line(a.Branch, string(a.Pin.Kind), a.Pin.Name, describeCommit(a.Commit)); got != tc.want+", <Break> #1 by alice" {
			t.Errorf("%q with %+v: got %s, want %s", tc.revision, tc.pin, got, tc.want)
		}
	}
}

func TestOnlyWhoeverBroughtACommitIsItsPusher(t *testing.T) {
	branchOff := func(w *world) {
		w.publish("one", denying)
		w.push("alice", "Break", apiWith(onHost))
		w.git("branch", "idea")
		w.forge.PushCommit("bob", "idea", w.tip)
	}
	runCauses(t, []causeCase{
		{"not somebody who branched from it before a force push", func(w *world) sighting {
			branchOff(w)
			r := w.refused("Start")
			w.forcePush("carol", "Start")
			return r
		}, "unknown, maybe <Break> pushed by nobody known, apps/shop/api.yaml:7, for [shop]", "A force push has since taken the commit off main"},
		{"nor where the revision names no branch", func(w *world) sighting {
			branchOff(w)
			r := w.refused("Start").following("sha1:", api.Pin{})
			w.forcePush("carol", "Start")
			return r
		}, "direct-push, <Break> pushed by nobody known, apps/shop/api.yaml:7, for [shop]", ""},
		{"not whoever made the branch that the cluster follows", func(w *world) sighting {
			branchOff(w)
			return w.refused("Start").following("idea@sha1:", api.Pin{})
		}, "direct-push, <Break> pushed by alice, apps/shop/api.yaml:7, for [shop]", "pushed to main"},
		{"not whoever forced the branch back to it", func(w *world) sighting {
			w.publish("one", denying)
			w.push("alice", "Break", apiWith(onHost))
			w.push("bob", "Dropped", unrelated("Oops."))
			w.forcePush("carol", "Break")
			return w.refused("Start")
		}, "direct-push, <Break> pushed by alice, apps/shop/api.yaml:7, for [shop]", ""},
		{"a commit that only a tag leads to", func(w *world) sighting {
			w.publish("one", denying)
			w.git("switch", "--quiet", "--detach")
			w.commit("Break", apiWith(onHost))
			w.git("tag", "hotfix")
			return w.refused("Start").following("hotfix@sha1:", api.Pin{})
		}, "unknown, maybe <Break> pushed by nobody known, apps/shop/api.yaml:7, for [shop]", "is on no branch"},
	})
}

func gateOff(d api.Denial) api.Denial {
	d.Sightings[0].Ended.GateOff = true
	return d
}

func TestAnOutcomeNeedsEvidence(t *testing.T) {
	runOutcomes(t, []outcomeCase{
		{"the revert of a patch, which the child tried before its parent did", func(w *world) api.Denial {
			w.push("carol", "Unit", child())
			w.publish("one", denying)
			w.merge("alice", "Patch", child(hostPatch))
			d := w.open(w.refused("Patch"))
			w.merge("alice", "Revert", child())
			d.Sightings[0].Unit = w.unit("Patch")
			w.publish("two", denying.with(lax))
			return w.applied(d)
		}, "fixed, <Revert> #2 by alice", "corrected the object"},
		{"the same under another gate", func(w *world) api.Denial {
			w.push("carol", "Unit", child())
			w.merge("alice", "Patch", child(hostPatch))
			d := w.open(w.refused("Patch").byOtherGate().ranAhead())
			w.merge("alice", "Revert", child())
			d.Sightings[0].Unit = w.unit("Patch")
			return w.applied(d)
		}, "fixed, <Revert> #2 by alice", "changed the object"},
		{"the revert to an old violation that was allowed", func(w *world) api.Denial {
			w.push("carol", "Old", apiWith(onHost))
			w.publish("one", denying)
			w.merge("alice", "Upgrade", apiWith(onHost, "priority: 1"))
			d := w.open(w.refused("Old"))
			w.merge("alice", "Revert", apiWith(onHost))
			return w.applied(d)
		}, "fixed, <Revert> #2 by alice", "as it was when it was allowed"},
		{"a release that allows what exists", func(w *world) api.Denial {
			w.push("carol", "Old", apiWith(onHost))
			w.publish("one", strict)
			d := w.open(w.refused("Old"))
			w.publish("two", denying)
			return w.applied(d)
		}, "policy-relaxed, release two", "now lets it pass"},
		{"another gate accepts the same object", func(w *world) api.Denial {
			return w.applied(w.open(w.refused("Start").byOtherGate()))
		}, "cleared", "nothing refused it"},
		{"a changed Secret, and a release about something else", func(w *world) api.Denial {
			w.publish("one", denying)
			w.merge("alice", "Secret", fromSecret)
			d := w.open(w.refused("Start"))
			w.publish("two", denying.with(lax))
			return w.applied(d)
		}, "cleared", "nothing refused it"},
		{"a fix, and an audit that no longer runs the rule", func(w *world) api.Denial {
			w.publish("one", warning)
			w.merge("alice", "Break", apiWith(onHost))
			d := w.open(w.seen(api.SightingStored))
			w.merge("alice", "Fix", apiWith())
			w.publish("two", lax)
			d = w.applied(d)
			d.Sightings[0].Ended.Outcome, d.Sightings[0].Ended.Audited = api.OutcomeRelaxed, true
			return d
		}, "fixed, <Fix> #2 by alice", ""},

		{"applied with the gate off", func(w *world) api.Denial {
			return gateOff(w.applied(w.broken()))
		}, "applied-unenforced", "while the gate was off. What git describes still breaks"},
		{"applied for no known reason, under a release about something else", func(w *world) api.Denial {
			d := w.broken()
			w.publish("two", denying.with(lax))
			return w.applied(d)
		}, "applied-unenforced", "may have been off"},
		{"corrected, and applied with the gate off", func(w *world) api.Denial {
			d := w.broken()
			w.merge("alice", "Fix", apiWith())
			return gateOff(w.applied(d))
		}, "fixed, <Fix> #2 by alice", ""},
		{"changed in a way that the server cannot judge, with the gate off", func(w *world) api.Denial {
			d := w.broken()
			w.merge("alice", "Secret", fromSecret)
			return gateOff(w.applied(d))
		}, "applied-unenforced", "nothing shows that it has been corrected"},
		{"an audit has the last word", func(w *world) api.Denial {
			d := w.applied(w.broken())
			d.Sightings[0].Unenforced, d.Sightings[0].Ended.Audited = &api.Unenforced{GateOff: true}, true
			return d
		}, "cleared", "A complete audit no longer finds it"},

		{"a pruned object is put back", func(w *world) api.Denial {
			d := w.removed()
			w.merge("bob", "Restore", apiWith())
			w.merge("alice", "After", unrelated("More."))
			return w.applied(d)
		}, "fixed, <Restore> #2 by bob", "put the object back"},
		{"its deletion is exempted", func(w *world) api.Denial {
			d := w.removed()
			w.publish("two", exempting(keeping, "2999-01-01"))
			return w.applied(d)
		}, "exempted, release two", ""},
		{"it is deleted with the gate off", func(w *world) api.Denial {
			return gateOff(w.applied(w.removed()))
		}, "cleared", "The deletion went through while the gate was off"},
	})
}

// removed is the open denial of the prune that follows Bob's pull request #1.
func (w *world) removed() api.Denial {
	w.publish("one", keeping)
	w.merge("bob", "Remove", files{apiFile: ""})
	return w.open(w.pruned("Start"))
}
