//go:build e2e

package agent

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
)

// definition is a namespaced or cluster-scoped CRD with one version.
func definition(group, version, kind, plural, scope, schema string) string {
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition,
  metadata: {name: %[4]s.%[1]s, annotations: {api-approved.kubernetes.io: "unapproved, for tests"}},
  spec: {group: %[1]s, scope: %[5]s, names: {kind: %[3]s, plural: %[4]s},
    versions: [{name: %[2]s, served: true, storage: true, schema: {openAPIV3Schema: %[6]s}}]}}`, group, version, kind, plural, scope, schema)
}

const constraint = `apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: nolegacy}
spec:
  crd: {spec: {names: {kind: NoLegacy}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package nolegacy
        violation[{"msg": "it is legacy"}] { input.review.object.metadata.labels.legacy }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NoLegacy
metadata: {name: no-legacy}
spec:
  match: {kinds: [{apiGroups: [""], kinds: [ConfigMap]}]}
`

// otherKinds runs rules of one's own.
func otherKinds(t *testing.T, w *world) {
	w.namespace(t, "custom")
	unit := w.flux.NewKustomization(t, "custom")
	legacy := labelled(configMap("custom", "legacy"), "legacy")
	w.admin.apply(legacy).passes(t)
	in := newInbox(t)
	agent := w.start(t, in.flag(), "--audit-interval", "0", "--rule-budget", "1s", "--policy", policy(t,
		files{"cluster/constraint.yaml": constraint},
		bans("later", "[example.com/Widget, example.com/Mouse]", ""),
		bans("create", "[ConfigMap]", ""),
		rule("keep", "[ConfigMap]", "admission: {operations: [DELETE]}", `violation contains {"msg": "it is kept"} if input.review.oldObject.metadata.labels.keep`),
		rule("quote", "[ConfigMap]", "", `violation contains {"msg": input.review.object.metadata.annotations.note}`),
		rule("leak", "[Secret]", "", `violation contains {"msg": base64.decode(input.review.object.data.key)}`),
		rule("slow", "[ConfigMap]", "", `violation contains {"msg": "never"} if {
	input.review.object.metadata.labels.slow
	some a in numbers.range(1, 20000)
	some b in numbers.range(1, 20000)
	a + b < 0
}`)))

	t.Run("a CRD installed later", func(t *testing.T) {
		object := func(kind string) string {
			return labelled("{apiVersion: example.com/v1, kind: "+kind+", metadata: {name: x, namespace: custom}}", "later")
		}
		// Flux applies the object as soon as its CRD is served.
		status := unit.Push(t, stream(definition("example.com", "v1", "Widget", "widgets", "Namespaced", "{type: object}"), object("Widget")))
		check(t, lacking(status.Message, "Widget custom/x breaks rule later"))
		// No plural can be guessed here, so the agent has to notice the CRD.
		w.InstallCRDs(t, stream(definition("example.com", "v1", "Mouse", "mice", "Namespaced", "{type: object}")))
		harness.Eventually(t, "the new kind to be judged", func() error {
			return w.admin.applyAt("/apis/example.com/v1/namespaces/custom/mice/x", "&dryRun=All", object("Mouse")).denial("Mouse custom/x breaks rule later")
		})
	})
	t.Run("DELETE is opt-in", func(t *testing.T) {
		kept := labelled(configMap("custom", "kept"), "keep")
		w.admin.apply(kept).passes(t)
		w.admin.delete(pathOf(kept)).denied(t, "ConfigMap custom/kept breaks rule keep")
		w.admin.delete(pathOf(legacy) + "?dryRun=All").passes(t)
	})
	t.Run("a Constraint allows nothing that exists", func(t *testing.T) {
		w.admin.apply(legacy).denied(t, "breaks rule no-legacy", "it is legacy")
	})
	t.Run("a rule past its budget denies, and the others still run", func(t *testing.T) {
		w.admin.try(with(configMap("custom", "c"), "labels: {slow: x, create: x}")).denied(t, "rule slow could not judge ConfigMap custom/c", "breaks rule create")
	})
	t.Run("quoted text cannot make Flux delete an object", func(t *testing.T) {
		live := configMap("custom", "live")
		uid := w.admin.apply(live).passes(t).object().Text("metadata", "uid")
		unit.Set(t, "force: true")
		status := unit.Push(t, stream(with(live, `annotations: {note: "x is immutable, an immutable\tfield map[a:b]"}`)))
		check(t, lacking(status.Message, "breaks rule quote"))
		if got := w.admin.get(pathOf(live)).object().Text("metadata", "uid"); got != uid || strings.Contains(status.Message, "map[") {
			t.Errorf("the ConfigMap was %s and is %q, after:\n%s", uid, got, status.Message)
		}
	})
	t.Run("a Secret's data is neither logged nor sent", func(t *testing.T) {
		const password = "correct-horse"
		command := w.Kubectl(t, "apply", "--validate=false", "-f", "-") // This copies the data into an annotation too.
		command.Stdin = stream("{apiVersion: v1, kind: Secret, metadata: {name: s, namespace: custom}, stringData: {key: " + password + "}}")
		denial := command.Expect(t, 1).Stderr
		check(t, lacking(denial, "Secret custom/s breaks rule leak"))
		in.await(t, "the Secret", about("Secret custom/s"))
		all := denial + agent.Log() + asJSON(in.all())
		if strings.Contains(all, password) || strings.Contains(all, base64.StdEncoding.EncodeToString([]byte(password))) {
			t.Errorf("the data is in:\n%s", all)
		}
	})
}

// missingGrants gives an agent rules that read a kind which deploy/agent does not let it watch.
func missingGrants(t *testing.T, w *world) {
	needs := func(id, kind string) files {
		return rule(id, "[ConfigMap]", "", fmt.Sprintf(`violation contains {"msg": "it has no %[2]s"} if {
	input.review.object.metadata.labels.%[1]s
	not data.inventory.namespace[input.review.namespace].v1.%[2]s[input.review.name]
}`, id, kind))
	}
	// grant runs the command that the agent suggests.
	grant := func(agent *harness.Agent, resource string) {
		t.Helper()
		var hint string
		agent.Await(t, "a hint", func() error {
			_, after, _ := strings.Cut(agent.Log(), "lacks the RBAC grant to list,watch "+resource)
			_, after, _ = strings.Cut(after, `hint="`)
			hint, _, _ = strings.Cut(after, "\"\n")
			return lacking(hint, "kubectl create clusterrole")
		})
		harness.Program(t, "sh", "-ec", hint).With(w.Kubectl(t).Env...).Expect(t, 0)
	}
	w.namespace(t, "grants")
	t.Cleanup(func() {
		w.Kubectl(t, "delete", "clusterrolebinding", "--ignore-not-found", "remit-agent-list-watch-serviceaccounts", "remit-agent-list-watch-services").Expect(t, 0)
	})
	dir := policy(t, needs("account", "ServiceAccount"))
	agent := w.agent.StartAgent(t, "--policy", dir)

	t.Log("not synced is never empty: the agent is not ready, and says why")
	awaitNotReady(t, agent, "lacks the RBAC grant to list,watch serviceaccounts")
	grant(agent, "serviceaccounts")
	agent.AwaitReady(t)
	w.admin.try(labelled(configMap("grants", "default"), "account")).passes(t)
	w.admin.try(labelled(configMap("grants", "other"), "account")).denied(t, "it has no ServiceAccount")

	t.Log("a new policy waits for its grant, and the old one stays in force")
	needs("service", "Service").in(t, dir)
	awaitMetric(t, agent, `problem{component="policy"}`, 1)
	awaitMetric(t, agent, "bundle_age_seconds", 3)
	w.admin.try(labelled(configMap("grants", "other"), "service")).passes(t)
	w.admin.try(labelled(configMap("grants", "other"), "account")).denied(t)
	grant(agent, "services")
	w.awaitDenial(t, labelled(configMap("grants", "other"), "service"), "it has no Service")

	t.Log("an audit that cannot read a kind says so, and is not complete")
	agent.AwaitLog(t, "lacks the RBAC grant to list configmaps")
	if metric(t, agent, "audit_completed_timestamp_seconds") != 0 {
		t.Error("an audit counts as complete")
	}
}
