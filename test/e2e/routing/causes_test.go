//go:build e2e

package routing

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/test/stage"
)

// history plays the agents itself, so that each test can have a cluster report what it likes.
type history struct {
	*stage.Stage
	tokens map[string]string
}

const onHost = "hostNetwork: true"

var hostNetwork = api.Violation{Rule: "no-host-network", Enforcement: bundles.Deny, Field: "spec.template.spec.hostNetwork", Message: "hostNetwork is true"}

// status is a Kustomization, named after its folder, that has applied one commit and tried main.
func (h history) status(t *testing.T, dir, applied string, refused ...api.UnitDenial) api.Event {
	tip := h.Work.Git(t, "rev-parse", "HEAD")
	event := &api.UnitEvent{State: api.UnitDenied, Denials: refused}
	if len(refused) == 0 {
		event.State, applied = api.UnitHealthy, tip
	}
	event.Unit = api.Unit{Kind: api.KindKustomization, Namespace: "flux-system", Name: strings.ReplaceAll(dir, "/", "-"), Sources: []api.UnitSource{{
		URL: h.URL, Path: dir, Attempted: api.SourceRevision{Name: "main@sha1:" + tip, Commit: tip}, Applied: api.SourceRevision{Name: applied, Commit: applied},
	}}}
	return api.Event{ID: rand.Text(), Time: time.Now(), Policy: h.Release(t), Unit: event}
}

func refusal(name, gate string, violations ...api.Violation) api.UnitDenial {
	return api.UnitDenial{DeniedBy: gate, Object: bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: name}, Violations: violations}
}

func (h history) refuse(t *testing.T, dir, applied, name string) api.Denial {
	t.Helper()
	h.Report(t, "eu", h.tokens["eu"], h.status(t, dir, applied, refusal(name, api.DeniedByRemit, hostNetwork)))
	return h.Await(t, "Deployment shop/"+name, api.DenialOpen, api.SeverityRefused)
}

func TestCauses(t *testing.T) {
	h := history{Stage: stage.Start(t, stage.Shop()), tokens: map[string]string{}}
	for _, cluster := range []string{"eu", "us"} {
		h.tokens[cluster] = h.Server.Token(t, cluster, "agent")
	}
	t.Run("an overlay's patch, in a rebased pull request, seen by two clusters", h.overlay)
	t.Run("a file and then the object are renamed", h.renames)
	t.Run("a direct push under another's name", h.directPush)
	t.Run("an old violation in a changed template", h.oldViolation)
	t.Run("commits that do not build", h.unbuildable)
	t.Run("another gate's rule", h.otherGate)
	t.Run("an address that is not configured", h.strangeURL)
	t.Run("a Pod that is refused only for a moment", h.briefRefusal)
	t.Run("a status that comes late", h.lateStatus)
	t.Run("two units render one object", h.twoUnits)
	t.Run("a relaxed policy", h.relaxed)
}

func (h history) overlay(t *testing.T) {
	const base, patch = "resources: [../../base]\n", "patches:\n  - target: {kind: Deployment}\n    patch: |\n      - {op: add, path: /spec/template/spec/hostNetwork, value: true}\n"
	applied := h.Push(t, h.Carol, "Add overlays", stage.Files{
		"o/base/kustomization.yaml": "resources: [app.yaml]\n", "o/base/app.yaml": stage.Deployment("shop", "overlaid"),
		"o/shop/dev/kustomization.yaml": base, "o/shop/prod/kustomization.yaml": base,
	})
	h.Merge(t, h.Bob, "squash", "Try it in dev", stage.Files{"o/shop/dev/kustomization.yaml": base + patch})
	pull := h.Merge(t, h.Alice, "rebase", "And in prod", stage.Files{"o/shop/prod/kustomization.yaml": base + patch}, stage.Files{"o/README.md": "Overlays.\n"})
	pull.Commit = h.Work.Git(t, "rev-parse", "HEAD~")
	expectBlame(t, h.refuse(t, "o/shop/prod", applied, "overlaid"), pull, "alice", "o/shop/prod/kustomization.yaml:5")

	late := h.status(t, "o/shop/prod", applied, refusal("overlaid", api.DeniedByRemit, hostNetwork))
	h.Report(t, "us", h.tokens["us"], late, late)
	awaitSightings := func(want string) {
		t.Helper()
		h.Server.Await(t, want, func() error {
			var got []string
			for _, d := range h.Denials(t, "Deployment shop/overlaid") {
				for _, s := range d.Sightings {
					got = append(got, fmt.Sprintf("%s %s ended=%t undelivered=%d", d.State, s.Cluster, s.Ended != nil, len(d.Undelivered)))
				}
				got = append(got, "|")
			}
			if strings.Join(got, " ") != want {
				return fmt.Errorf("got %q", got)
			}
			return nil
		})
	}
	awaitSightings("open eu ended=false undelivered=0 open us ended=false undelivered=0 |")
	holds(t, "the comment", one(t, "comment", h.Repo.Comments(t, pull.Number)), "cluster: eu, us")

	t.Log("it is over only when both have applied")
	fix := h.Push(t, h.Alice, "Fix prod", stage.Files{"o/shop/prod/kustomization.yaml": base})
	h.Push(t, h.Bob, "Explain", stage.Files{"o/README.md": "Two overlays.\n"})
	h.Report(t, "eu", h.tokens["eu"], h.status(t, "o/shop/prod", ""))
	awaitSightings("open eu ended=true undelivered=0 open us ended=false undelivered=0 |")
	h.Report(t, "us", h.tokens["us"], h.status(t, "o/shop/prod", ""))
	if r := h.Await(t, "Deployment shop/overlaid", api.DenialResolved, api.SeverityRefused).Resolution; r.Commit == nil || r.Commit.ID != fix {
		t.Errorf("got %+v, want commit %s", r, fix)
	}
	if messages := h.Chat.Messages("shop", "shop/overlaid"); len(messages) != 2 {
		t.Errorf("want the refusal and the fix, got %+v", messages)
	}
}

func (h history) renames(t *testing.T) {
	applied := h.Push(t, h.Carol, "Add it", stage.Files{"r/shop/a.yaml": stage.Deployment("shop", "before")})
	pull := h.Merge(t, h.Alice, "squash", "Break it", stage.Files{"r/shop/a.yaml": stage.Deployment("shop", "before", onHost)})
	h.Merge(t, h.Bob, "squash", "Move it", stage.Files{"r/shop/a.yaml": "", "r/shop/b.yaml": stage.Deployment("shop", "before", onHost)})
	h.Merge(t, h.Bob, "merge", "Rename it", stage.Files{"r/shop/b.yaml": stage.Deployment("shop", "after", onHost)})
	expectBlame(t, h.refuse(t, "r", applied, "after"), pull, "alice", "r/shop/b.yaml:13")
}

func (h history) directPush(t *testing.T) {
	applied := h.Work.Git(t, "rev-parse", "HEAD")
	h.Work.Write(t, "d/shop/a.yaml", stage.Deployment("shop", "pushed", onHost))
	h.Work.Git(t, "add", ".")
	h.Work.Git(t, "commit", "--author", "Alice <alice@example.com>", "--message", "Quick fix")
	commit := h.Work.Git(t, "rev-parse", "HEAD")
	h.Work.Git(t, "push", h.Repo.CloneURL(h.Bob), "HEAD:main")
	h.refuse(t, "d", applied, "pushed")
	holds(t, "the message", one(t, "message", h.Chat.Messages("shop", "shop/pushed")).Text,
		"a direct push", "pushed by: bob", "claims: to be by Alice &lt;alice@example.com&gt;, which nothing verifies", "The push stands", "git revert "+commit)
	if status := h.Repo.Statuses(t, commit)["remit/cluster"]; status != "failure" {
		t.Errorf("the commit's status is %q", status)
	}
}

func (h history) oldViolation(t *testing.T) {
	old := stage.Deployment("shop", "old", onHost)
	applied := h.Push(t, h.Carol, "As it always was", stage.Files{"e/shop/a.yaml": old})
	h.Merge(t, h.Bob, "squash", "Scale it", stage.Files{"e/shop/a.yaml": old + "  replicas: 2\n"})
	pull := h.Merge(t, h.Alice, "squash", "Upgrade it", stage.Files{"e/shop/a.yaml": strings.Replace(old, "1.4.2", "1.5.0", 1) + "  replicas: 2\n"})
	d := h.refuse(t, "e", applied, "old")
	expectBlame(t, d, pull, "alice", "e/shop/a.yaml:13")
	holds(t, "the explanation", d.Attribution.Explanation, "broke the rule before")
}

func (h history) unbuildable(t *testing.T) {
	applied := h.Push(t, h.Carol, "Add it", stage.Files{"u/shop/kustomization.yaml": "resources: [a.yaml]\n", "u/shop/a.yaml": stage.Deployment("shop", "unclear")})
	first := h.Push(t, h.Bob, "Name a missing file", stage.Files{"u/shop/kustomization.yaml": "resources: [b.yaml]\n"})
	second := h.Push(t, h.Alice, "Add that file", stage.Files{"u/shop/a.yaml": "", "u/shop/b.yaml": stage.Deployment("shop", "unclear", onHost)})
	a := h.refuse(t, "u/shop", applied, "unclear").Attribution
	if a.Cause != api.CauseUnknown || a.Commit != nil || len(a.Suspects) != 2 || a.Suspects[0].ID != first || a.Suspects[1].ID != second {
		t.Errorf("got %+v", a)
	}
}

func (h history) otherGate(t *testing.T) {
	applied := h.Push(t, h.Carol, "Add three", stage.Files{
		"g/shop/once.yaml": stage.Deployment("shop", "once"), "g/shop/twice.yaml": stage.Deployment("shop", "twice"), "g/shop/never.yaml": stage.Deployment("shop", "never"),
	})
	pull := h.Merge(t, h.Alice, "squash", "Change two", stage.Files{
		"g/shop/once.yaml": stage.Deployment("shop", "once", "hostPID: true"), "g/shop/twice.yaml": stage.Deployment("shop", "twice", "hostPID: true"),
	})
	h.Push(t, h.Bob, "Change one again", stage.Files{"g/shop/twice.yaml": stage.Deployment("shop", "twice", "hostPID: true", "hostIPC: true")})
	theirs := api.Violation{Rule: "host-namespaces/check", Message: "sharing is not allowed"}
	h.Report(t, "eu", h.tokens["eu"], h.status(t, "g", applied,
		refusal("once", api.DeniedByKyverno, theirs), refusal("twice", api.DeniedByKyverno, theirs), refusal("never", api.DeniedByKyverno, theirs)))
	expectBlame(t, h.Await(t, "Deployment shop/once", api.DenialOpen, api.SeverityRefused), pull, "alice", "g/shop/once.yaml:1")
	if a := h.Await(t, "Deployment shop/twice", api.DenialOpen, api.SeverityRefused).Attribution; a.Commit != nil || len(a.Suspects) != 2 {
		t.Errorf("changed twice: %+v", a)
	}
	if a := h.Await(t, "Deployment shop/never", api.DenialOpen, api.SeverityRefused).Attribution; a.Commit != nil || a.Cause != api.CauseUnknown {
		t.Errorf("never changed: %+v", a)
	}
}

func (h history) strangeURL(t *testing.T) {
	stranger := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) { t.Errorf("the server asked a stranger for %s", r.URL) }))
	defer stranger.Close()
	event := h.status(t, "x", "", refusal("elsewhere", api.DeniedByRemit, hostNetwork))
	event.Unit.Unit.Sources[0].URL = stranger.URL + "/acme/other.git"
	h.Report(t, "eu", h.tokens["eu"], event)
	h.Await(t, "Deployment shop/elsewhere", api.DenialOpen, api.SeverityRefused)
	holds(t, "the fallback's message", one(t, "message", h.Chat.Messages("platform", "shop/elsewhere")).Text, "The cause is unknown", "routing file")

	t.Log("nor is a repository contacted for naming a chart there")
	h.Push(t, h.Carol, "Take a chart", stage.Files{"c/shop/release.yaml": fmt.Sprintf(`{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: far, namespace: shop}, spec: {url: '%s'}}
---
{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: far, namespace: shop}, spec: {chart: {spec: {chart: far, sourceRef: {kind: HelmRepository, name: far}}}}}
`, stranger.URL)})
	event = h.status(t, "c", "", refusal("far", api.DeniedByRemit, hostNetwork))
	event.Unit.Unit = api.Unit{Kind: api.KindHelmRelease, Namespace: "shop", Name: "far", Parent: new(event.Unit.Unit)}
	h.Report(t, "eu", h.tokens["eu"], event)
	if d := h.Await(t, "Deployment shop/far", api.DenialOpen, api.SeverityRefused); d.Attribution.Commit != nil || len(d.Attribution.Suspects) != 1 || fmt.Sprint(d.Teams) != "[shop]" {
		t.Errorf("got %+v for %v", d.Attribution, d.Teams)
	}
}

func (h history) briefRefusal(t *testing.T) {
	const object = "Deployment search/index"
	refuse := func() {
		event := h.status(t, "clusters/prod", "")
		event.Unit, event.Admission = nil, &api.AdmissionEvent{
			Denied: true, Requester: api.Requester{Class: api.RequesterController}, Unit: &event.Unit.Unit,
			Workload: bundles.ObjectRef{Kind: "Deployment", Namespace: "search", Name: "index"}, Violations: []api.Violation{{Rule: "namespace-network-policy"}},
		}
		h.Report(t, "eu", h.tokens["eu"], event)
	}
	refuse()
	h.Server.Await(t, "the first search", func() error {
		if all := h.Denials(t, object); len(all) != 1 || !strings.Contains(all[0].Attribution.Explanation, "may have been brief") || len(all[0].Channels) > 0 {
			return fmt.Errorf("the records are %+v", all)
		}
		return nil
	})
	refuse()
	h.Await(t, object, api.DenialOpen, api.SeverityRefused)
	holds(t, "the message", one(t, "message", h.Chat.Messages("search", object)).Text, "refuses the Pods", "passes the rule")
}

func (h history) lateStatus(t *testing.T) {
	applied, refused := h.Work.Git(t, "rev-parse", "HEAD"), refusal("late", api.DeniedByRemit, hostNetwork)
	pull := h.Merge(t, h.Alice, "squash", "Add it", stage.Files{"s/shop/a.yaml": stage.Deployment("shop", "late", onHost)})
	h.Report(t, "eu", h.tokens["eu"], api.Event{ID: rand.Text(), Time: time.Now(), Policy: h.Release(t), Admission: &api.AdmissionEvent{
		Denied: true, Requester: api.Requester{Class: api.RequesterReconciler}, Workload: refused.Object, Violations: refused.Violations,
	}})
	if a := h.Await(t, "Deployment shop/late", api.DenialOpen, api.SeverityRefused).Attribution; a.Cause != api.CauseUnknown {
		t.Errorf("without a unit: %+v", a)
	}
	h.Report(t, "eu", h.tokens["eu"], h.status(t, "s", applied, refused))
	h.Server.Await(t, "the team to be told", func() error {
		if len(h.Chat.Messages("shop", "shop/late")) == 0 {
			return fmt.Errorf("the records are %+v", h.Denials(t, "Deployment shop/late"))
		}
		return nil
	})
	expectBlame(t, h.Await(t, "Deployment shop/late", api.DenialOpen, api.SeverityRefused), pull, "alice", "s/shop/a.yaml:13")
}

func (h history) twoUnits(t *testing.T) {
	unit := func(name, more string) string {
		return fmt.Sprintf("---\napiVersion: kustomize.toolkit.fluxcd.io/v1\nkind: Kustomization\nmetadata: {name: %s, namespace: flux-system}\n"+
			"spec:\n  path: ./t\n  sourceRef: {kind: GitRepository, name: flux-system}\n%s", name, more)
	}
	source := fmt.Sprintf("{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: flux-system, namespace: flux-system}, spec: {url: '%s'}}\n", h.URL)
	applied := h.Push(t, h.Carol, "Add it", stage.Files{"t/a.yaml": stage.Deployment("shop", "twin"), "units/shop/all.yaml": source + unit("plain", "") + unit("t", "")})
	const patch = "  patches:\n    - target: {kind: Deployment}\n      patch: |\n        - {op: add, path: /spec/template/spec/hostNetwork, value: true}\n"
	pull := h.Merge(t, h.Alice, "squash", "Patch one", stage.Files{"units/shop/all.yaml": source + unit("plain", "") + unit("t", patch)})
	expectBlame(t, h.refuse(t, "t", applied, "twin"), pull, "alice", "units/shop/all.yaml:19")
}

func (h history) relaxed(t *testing.T) {
	applied := h.Work.Git(t, "rev-parse", "HEAD")
	h.Push(t, h.Alice, "Add it", stage.Files{"l/shop/a.yaml": stage.Deployment("shop", "lucky", onHost)})
	h.refuse(t, "l", applied, "lucky")
	release := h.Publish(t, "Only warn", stage.Files{"remit.yaml": "rules: {no-host-network: {enforcement: warn}}\n"})
	h.Report(t, "eu", h.tokens["eu"], h.status(t, "l", ""))
	if r := h.Await(t, "Deployment shop/lucky", api.DenialResolved, api.SeverityRefused).Resolution; r.Outcome != api.OutcomeRelaxed || *r.Release != release {
		t.Errorf("got %+v", r)
	}
}
