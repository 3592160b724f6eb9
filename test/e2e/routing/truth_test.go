//go:build e2e

package routing

import (
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/stage"
)

// TestWhatIsSaid leaves the plain path, under Flux's own controllers, and reads what each person is told.
func TestWhatIsSaid(t *testing.T) {
	s := stage.Start(t, stage.Files{"namespaces/all.yaml": stage.Namespace("shop")})
	s.Publish(t, "Keep what is labelled, and exempt one Deployment", stage.Files{
		"remit.yaml": "exemptions: [{rule: no-host-network, objects: [{kind: Deployment, name: excused}], reason: It must, expires: 2999-01-01}]\n",
		"cluster/keep/rule.rego": `# METADATA
# title: What is labelled keep stays
# custom: {id: keep, kinds: [ConfigMap], fix: Take the label off first., admission: {operations: [DELETE]}}
package remit.cluster.keep

violation contains {"msg": "it is labelled keep"} if input.review.oldObject.metadata.labels.keep
`,
	})
	s.AddCluster(t)
	s.Cluster.Apply(t, stage.Namespace("shop")).Expect(t, 0)
	// The audit needs these for the rules that the scenarios add.
	s.Cluster.Kubectl(t, "create", "clusterrole", "more", "--verb=list", "--resource=configmaps,services").Expect(t, 0)
	s.Cluster.Kubectl(t, "create", "clusterrolebinding", "more", "--clusterrole=more", "--serviceaccount=remit-system:remit-agent").Expect(t, 0)
	for _, scenario := range []struct {
		name string
		play func(*scene)
	}{
		{"child", childAheadOfParent}, {"secret", valueFromSecret}, {"glass", breakGlass}, {"forced", forcedReplacement}, {"kept", refusedPrune},
		{"excused", exemptedRollout}, {"tagged", tagAsSource}, {"rewritten", forcePush}, {"spoke", argoHub},
		{"observed", observedPods}, // It takes the webhook away, so it is last.
	} {
		t.Run(scenario.name, func(t *testing.T) { scenario.play(newScene(t, s, scenario.name)) })
	}
}

func quota(name, memory string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: ResourceQuota\nmetadata: {name: %s, namespace: shop}\nspec:\n  hard:\n    limits.memory: %s\n", name, memory)
}

// childAheadOfParent holds the parent back each time, so that the child builds the new commit with its old settings.
func childAheadOfParent(s *scene) {
	const file = "parent/shop/child.yaml"
	child := func(memory string, spec ...string) stage.Files {
		return stage.Files{file: harness.KustomizationManifest("child", "flux-system", "./child", append(spec, "postBuild: {substitute: {MEMORY: "+memory+"}}")...)}
	}
	s.Push(s.t, s.Carol, "Add the child's objects", s.file(stage.Deployment("shop", "child")+"---\n"+quota("child", "${MEMORY}")))
	s.Push(s.t, s.Carol, "Add the child", child("64Gi"))
	s.Flux.AddKustomization(s.t, "parent", "flux-system", "./parent")
	s.t.Cleanup(func() { s.suspend("parent", true); s.suspend("child", true) })
	s.Sync(s.t, "parent", true)
	s.sync(true)
	childFirst := func(readyBefore bool, merge func() stage.Pull) stage.Pull {
		s.suspend("parent", true)
		pull := merge()
		s.sync(readyBefore)
		s.suspend("parent", false)
		s.Sync(s.t, "parent", true)
		s.sync(!readyBefore)
		return pull
	}
	const patch = `patches: [{target: {kind: Deployment}, patch: '[{"op": "add", "path": "/spec/template/spec/hostNetwork", "value": true}]'}]`
	for _, change := range []struct {
		title, object string
		files         stage.Files
	}{{"Patch", "Deployment shop/child", child("64Gi", patch)}, {"Variable", "ResourceQuota shop/child", child("2Ti")}} {
		s.object, s.pulls = change.object, map[string]stage.Pull{}
		pull := childFirst(true, func() stage.Pull { return s.merge(s.Alice, change.title, change.files) })
		d := s.refused()
		if unit := d.Sightings[0].Unit; unit.Sources[0].Applied.Commit != pull.Commit || !unit.SettingsChanged {
			s.t.Errorf("the child did not run ahead: %+v", unit)
		}
		expectBlame(s.t, d, pull, "alice", file+":10")
		s.says(pull, fmt.Sprintf("The cause is pull request #%d", pull.Number))
		s.Publish(s.t, "Add a rule about something else", stage.Files{releasetest.RuleFile: strings.Replace(releasetest.Rule(change.title), "[ConfigMap]", "[Service]", 1)})
		s.fixedBy(childFirst(false, func() stage.Pull { return s.revert(s.Alice, d) }))
		s.toldOnly(2, change.title)
	}
}

// valueFromSecret has a value that the API server rewrites, so that Flux's own masking misses it. Other values mask parts of the denial's text.
func valueFromSecret(s *scene) {
	s.object = "ResourceQuota shop/secret"
	values := func(memory string) {
		s.Cluster.Apply(s.t, "---\n{apiVersion: v1, kind: Secret, metadata: {name: values, namespace: flux-system}, stringData: {USER: admi, WORD: hard, MEMORY: "+memory+"}}").Expect(s.t, 0)
	}
	values("7963648Gi")
	s.start(s.file(quota("secret", "64Gi")), "postBuild: {substituteFrom: [{kind: Secret, name: values}]}")
	pull := s.merge(s.Alice, "Take the quota from a Secret", s.file(quota("secret", "${MEMORY}")))
	holds(s.t, "Flux's status", s.sync(false).Message, "*****ssion webhook", "7777Ti")
	d := s.refused()
	comment, message := s.says(pull, "breaks rule memory-hard-limit", "words are withheld", "fix: Lower the figure", "file: secret/shop/all.yaml:6", "is held back")
	one(s.t, "record", s.Denials(s.t, s.object))
	everything := comment + message + s.Server.Log() + s.Agent.Log()
	for _, path := range []string{api.DenialsPath + "/" + d.ID, "/denials/" + d.ID} {
		page, err := harness.Request(http.MethodGet, s.Server.URL+path, "", "")
		releasetest.Check(s.t, err)
		everything += string(page)
	}
	if strings.Contains(everything, "7777Ti") || strings.Contains(everything, "7963648Gi") {
		s.t.Errorf("the value is in:\n%s", everything)
	}
	values("32Gi")
	s.sync(true)
	s.await(api.DenialStanding(api.OutcomeCleared))
	s.toldOnly(2, "Take the quota from a Secret")
}

func breakGlass(s *scene) {
	s.start(s.deployment())
	pull := s.merge(s.Alice, "Use the node's network", s.deployment(onHost))
	s.sync(false)
	d := s.refused()
	probe := func(code int) {
		harness.Eventually(s.t, "the gate", func() error {
			if result := s.Cluster.Apply(s.t, stage.Deployment("shop", "probe", onHost), "--dry-run=server").Run(s.t); result.Code != code {
				return errors.New(result.String())
			}
			return nil
		})
	}
	s.kubectl("annotate", "validatingwebhookconfiguration", "remit", "remit.internal/break-glass=an incident")
	s.kubectl("patch", "validatingwebhookconfiguration", "remit", "--type", "merge", "-p", `{"webhooks": null}`)
	probe(0)
	s.sync(true)
	s.await(api.StandingUnenforced)
	s.kubectl("annotate", "validatingwebhookconfiguration", "remit", "remit.internal/break-glass-")
	probe(1)
	s.merge(s.Bob, "Explain", stage.Files{"glass/README.md": "Glass.\n"})
	s.sync(true)
	s.awaitAudits()
	s.await(api.StandingUnenforced)
	s.says(pull, "took the refused object while the gate was off", "This stays open", "git revert "+pull.Commit)
	s.expectStatus(pull, "failure")

	revert := s.revert(s.Alice, d)
	s.sync(true)
	s.runPods("shop", "glass")
	s.fixedBy(revert)
	s.expectStatus(pull, "success")
	s.toldOnly(3, "Use the node's network")
}

func forcedReplacement(s *scene) {
	s.start(s.deployment(), "force: true")
	pull := s.merge(s.Alice, "Change the selector", s.file(strings.ReplaceAll(stage.Deployment("shop", "forced", onHost), "app: web", "app: forced")))
	s.sync(false)
	holds(s.t, "kubectl", s.Cluster.Kubectl(s.t, "get", "deployment", "forced", "--namespace", "shop").Expect(s.t, 1).Stderr, "not found")
	d := s.await(api.StandingGone)
	comment, message := s.says(pull, "Act now", "gone: Deployment shop/forced", "Under force: true", "git revert "+pull.Commit)
	for _, text := range []string{comment, message} {
		if !strings.Contains(text[:min(len(text), 60)], "URGENT") || strings.Contains(text, "nothing is pruned") {
			s.t.Errorf("it does not lead with the loss:\n%s", text)
		}
	}
	revert := s.revert(s.Alice, d)
	s.sync(true)
	s.fixedBy(revert)
	s.toldOnly(2, "Change the selector")
}

func refusedPrune(s *scene) {
	s.object = "ConfigMap shop/kept"
	s.start(stage.Files{"kept/other.yaml": "{apiVersion: v1, kind: ConfigMap, metadata: {name: other, namespace: shop}}\n"})
	s.merge(s.Alice, "Add it", s.file("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: kept, namespace: shop, labels: {keep: always}}\n"))
	s.sync(true)
	pull := s.merge(s.Bob, "Tidy up", s.file(""))
	if status := s.sync(false); status.Reason != "PruneFailed" {
		s.t.Fatal(status)
	}
	d := s.refused()
	expectBlame(s.t, d, pull, "bob", "kept/shop/all.yaml:1")
	s.says(pull, "the cluster refuses to delete it", "Take the label off first", "git revert "+pull.Commit)
	revert := s.revert(s.Bob, d)
	s.sync(true)
	s.fixedBy(revert)
	s.toldOnly(2, "Tidy up")
}

func exemptedRollout(s *scene) {
	s.start(s.deployment(onHost))
	s.runPods("shop", "excused")
	s.merge(s.Alice, "Upgrade", s.file(strings.Replace(stage.Deployment("shop", "excused", onHost), "1.4.2", "1.5.0", 1)))
	s.sync(true)
	s.awaitAudits() // With both revisions running.
	s.runPods("shop", "excused")
	s.awaitAudits()
	if records := s.Denials(s.t, s.object); len(records) > 0 {
		s.t.Errorf("got %+v", records)
	}
	s.toldOnly(0)
}

func tagAsSource(s *scene) {
	moveTag := func() { s.Work.Git(s.t, "push", "--quiet", "--force", "origin", "HEAD:refs/tags/live") }
	s.Push(s.t, s.Carol, "Start tagged", s.deployment())
	moveTag()
	s.Flux.AddSource(s.t, "tagged", s.Repo.CloneURL(s.Carol), "ref: {tag: live}")
	s.Flux.AddKustomization(s.t, "tagged", "tagged", "./tagged")
	s.sync(true)
	pull := s.merge(s.Alice, "Use the node's network", s.deployment(onHost))
	moveTag()
	s.sync(false)
	d := s.refused()
	comment, _ := s.says(pull, "The cluster follows the tag live, so a commit to main alone does not reach it", "Move that tag")
	if strings.Contains(comment, "main still describes") {
		s.t.Errorf("the comment speaks of main:\n%s", comment)
	}
	revert := s.revert(s.Alice, d)
	s.sync(false)
	moveTag()
	s.sync(true)
	s.fixedBy(revert)
	s.toldOnly(2, "Use the node's network")
}

// forcePush takes a commit off main after Flux has fetched it. Only Bob's branch still has it.
func forcePush(s *scene) {
	s.start(s.deployment())
	s.suspend(s.name, true)
	commit := s.Push(s.t, s.Alice, "Use the node's network", s.deployment(onHost))
	s.Work.Git(s.t, "push", "--quiet", s.Repo.CloneURL(s.Bob), "HEAD:refs/heads/an-idea")
	s.Flux.Fetch(s.t, "flux-system")
	s.Work.Git(s.t, "reset", "--quiet", "--hard", "HEAD~")
	s.Work.Git(s.t, "push", "--quiet", "--force", "origin", "HEAD:main")
	s.suspend(s.name, false)
	s.refused()
	message := s.lastMessage()
	s.t.Log(message)
	holds(s.t, "the message", message, "A force push has since taken the commit off main", "may be: "+commit[:8], "a commit that main no longer has")
	if strings.Contains(message, "bob") || strings.Contains(message, "an-idea") || strings.Contains(message, "git revert") {
		s.t.Errorf("got:\n%s", message)
	}
	s.sync(true)
	holds(s.t, "the resolution", s.await(api.DenialStanding(api.OutcomeFixed)).Resolution.Explanation, "without the refused commit")
	s.toldOnly(2)
}

// argoHub has the real cluster as the destination. Argo CD does not run: the test makes its write, and reports for the hub's agent.
func argoHub(s *scene) {
	applied := s.Push(s.t, s.Carol, "Start spoke", s.deployment())
	pull := s.merge(s.Alice, "Use the node's network", s.deployment(onHost))
	token := s.Server.Token(s.t, "hub", "agent")
	fromHub := func(commit string, event api.UnitEvent) {
		event.Unit = api.Unit{Kind: api.KindApplication, Namespace: "argocd", Name: "spoke", Destination: "https://prod.example.com", Sources: []api.UnitSource{{
			URL: s.URL, Path: "spoke", Pin: api.Pin{Kind: api.PinRevision, Name: "HEAD"},
			Attempted: api.SourceRevision{Name: commit, Commit: commit}, Applied: api.SourceRevision{Name: applied, Commit: applied},
		}}}
		s.Report(s.t, "hub", token, api.Event{ID: rand.Text(), Time: time.Now(), Policy: s.Release(s.t), Unit: &event})
	}
	s.Cluster.AsArgo(s.t).Apply(s.t, stage.Deployment("shop", "spoke", onHost)).Expect(s.t, 1)
	fromHub(pull.Commit, api.UnitEvent{State: api.UnitDenied, Denials: []api.UnitDenial{{
		DeniedBy: api.DeniedByRemit, Object: bundles.ObjectRef{Kind: "Deployment", Namespace: "shop", Name: "spoke"}, Violations: []api.Violation{hostNetwork},
	}}})
	d := s.refused()
	one(s.t, "record", s.Denials(s.t, s.object))
	s.says(pull, "cluster: prod unit: Application argocd/spoke in hub")
	revert := s.revert(s.Alice, d)
	fromHub(revert.Commit, api.UnitEvent{State: api.UnitHealthy})
	s.fixedBy(revert)
	s.toldOnly(2, "Use the node's network")
}

// observedPods has Pod Security refuse what Flux has applied without trouble, with an agent that only observes.
func observedPods(s *scene) {
	s.Agent.Stop()
	s.kubectl("delete", "validatingwebhookconfiguration", "remit")
	s.StartAgent(s.t, "--observe")
	s.object = "Deployment guarded/observed"
	s.Cluster.Apply(s.t, stage.Namespace("guarded")).Expect(s.t, 0)
	s.kubectl("label", "namespace", "guarded", "pod-security.kubernetes.io/enforce=baseline")
	// The search compares when this landed with when its Pods were made. Gitea dates a merge at once, but a push only when
	// its queue comes to it, which can be after Flux has applied it.
	s.merge(s.Bob, "Add a workload", s.file(stage.Deployment("guarded", "observed")))
	s.start(stage.Files{"observed/README.md": "Observed.\n"})
	s.runPods("guarded", "observed")
	pull := s.merge(s.Alice, "See the node's processes", s.file(stage.Deployment("guarded", "observed", "hostPID: true")))
	s.sync(true)
	d := s.refused()
	s.says(pull, "breaks rule baseline:latest of pod-security", "hostPID=true", "refuses the Pods")
	revert := s.revert(s.Alice, d)
	s.sync(true)
	s.fixedBy(revert)
	s.toldOnly(2, "See the node's processes")

	s.t.Log("a StatefulSet says it only in an Event")
	s.object, s.pulls = "StatefulSet guarded/store", map[string]stage.Pull{}
	set := strings.Replace(stage.Deployment("guarded", "store", "hostPID: true"), "kind: Deployment", "kind: StatefulSet", 1)
	pull = s.merge(s.Alice, "Add a store", stage.Files{"observed/shop/store.yaml": strings.ReplaceAll(set, "app: web", "app: store")})
	s.sync(true)
	s.refused()
	s.says(pull, "breaks rule baseline:latest of pod-security")
	s.toldOnly(1, "Add a store")
}
