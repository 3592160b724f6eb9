package agreement

import (
	"encoding/base64"
	"fmt"
	"strings"
	"testing"
)

func rule(id, custom, body string) string {
	name := strings.ReplaceAll(id, "-", "_")
	return fmt.Sprintf("-- cluster/%[1]s/rule.rego --\n# METADATA\n# title: The title of %[2]s\n# custom: {id: %[2]s, fix: Fix it., %[3]s}\npackage remit.cluster.%[1]s\n\n%[4]s\n",
		name, id, custom, body)
}

func podRule(id, custom, field string) string {
	return rule(id, custom, fmt.Sprintf(`violation contains {"msg": "%[1]s is set", "path": ["spec", "%[1]s"]} if input.review.object.spec.%[1]s == true`, field))
}

var policyFiles = podRule("host", "kinds: [Pod]", "hostNetwork") +
	podRule("no-allowance", "kinds: [Pod], admission: {allowExisting: false}", "hostPID") +
	podRule("pods-only", "kinds: [PodTemplate], admission: {kinds: [Pod]}", "hostIPC") +
	rule("ports", "kinds: [Service]",
		`violation contains {"msg": "low", "path": ["spec", "ports", i, "port"]} if input.review.object.spec.ports[i].port < 100`) +
	rule("no-shrinking", "kinds: [apps/StatefulSet]",
		`violation contains {"msg": "fewer"} if input.review.object.spec.replicas < object.get(input.review, ["oldObject", "spec", "replicas"], 0)`) +
	rule("stored-secret", "kinds: [ConfigMap]", `violation contains {"msg": msg, "fix": msg, "path": ["data", value]} if {
	value := data.inventory.namespace[input.review.namespace].v1.Secret[input.review.object.data.secret].data.password
	msg := concat(" ", [value, base64.decode(value), upper(base64.decode(value))])
}`) +
	rule("own-secret", "kinds: [Secret]", `violation contains {"msg": upper(base64.decode(input.review.object.data.forbidden))}`) +
	rule("has-quota", "kinds: [Namespace], admission: {kinds: [Pod], operations: [CREATE], olderNamespaces: warn}",
		`violation contains {"msg": "no quota"} if not data.inventory.namespace[input.review.namespace].v1.ResourceQuota.quota`) + `
-- cluster/gatekeeper.yaml --
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: nohostusers}
spec:
  crd: {spec: {names: {kind: NoHostUsers}}}
  targets:
    - target: admission.k8s.gatekeeper.sh
      rego: |
        package nohostusers
        violation[{"msg": "hostUsers is set"}] { input.review.object.spec.hostUsers }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: NoHostUsers
metadata: {name: constraint}
spec: {match: {kinds: [{apiGroups: [""], kinds: [Pod]}]}}
-- forge/secrets/rule.rego --
# METADATA
# title: Security approves changes to Secrets
# custom: {id: secret-changed, fix: Ask security.}
package remit.forge.secrets

violation contains {"msg": sprintf("%s went from %s to %s", [key, change.before.data[key], value]), "object": i} if {
	some i, change in input.objects
	change.after.metadata.name == "guarded"
	some key, value in change.after.data
	value != change.before.data[key]
	count(input.pr.teams.security) == 0
}
-- remit.yaml --
workloads: [{kind: example.com/Fleet, template: spec.member}]
exemptions:
  - {rule: no-allowance, objects: [{kind: StatefulSet, name: excused}], reason: It must., expires: 2999-01-01}
`

func object(kind, name, rest string) string {
	version := map[string]string{"StatefulSet": "apps/"}[kind] + "v1"
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: %s, namespace: shop}, %s}\n", version, kind, name, rest)
}

func workload(name string, replicas int, image, podSpec string) string {
	return object("StatefulSet", name, fmt.Sprintf("spec: {replicas: %d, template: {spec: {containers: [{name: app, image: %s}], %s}}}", replicas, image, podSpec))
}

func custom(apiVersion, kind, template string, replicas int, image, podSpec string) string {
	return fmt.Sprintf("---\n{apiVersion: %s, kind: %s, metadata: {name: api, namespace: shop}, spec: {replicas: %d, %s: {spec: {containers: [{name: app, image: %s}], %s}}}}\n",
		apiVersion, kind, replicas, template, image, podSpec)
}

func fleet(replicas int, image, podSpec string) string {
	return custom("example.com/v1", "Fleet", "member", replicas, image, podSpec)
}

func service(ports string) string { return object("Service", "api", "spec: {ports: ["+ports+"]}") }

const password = "hunter2-swordfish"

func secret(name, key, value string) string {
	return object("Secret", name, fmt.Sprintf("data: {%s: %s}", key, base64.StdEncoding.EncodeToString([]byte(value))))
}

const namespace = "---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n"

var quota = object("ResourceQuota", "quota", "spec: {}")

// The drivers that judge a state, and those that judge a change.
var (
	ofState  = []string{"check", "audit", "impact", "opa"}
	ofChange = []string{"pr", "admission", "attribution"}
)

func TestAllDriversAgree(t *testing.T) {
	const onHost = "hostNetwork: true"
	reader := object("ConfigMap", "reader", "data: {secret: login}")
	for _, tc := range []struct {
		name          string
		before, after string
		// broken are the rules that the later state breaks, and refused those for which the change is refused.
		// A rule that could not be decided ends in a question mark.
		broken, refused string
		// except gives the answer of a driver that cannot see what the others do.
		except map[string]string
	}{
		{name: "a clean change", before: workload("api", 1, "a", ""), after: workload("api", 2, "b", "")},
		{name: "a new object", after: workload("api", 1, "a", onHost), broken: "host", refused: "host"},
		{name: "a new violation", before: workload("api", 1, "a", ""), after: workload("api", 1, "a", onHost), broken: "host", refused: "host"},
		{name: "a fix", before: workload("api", 1, "a", onHost), after: workload("api", 1, "a", "")},
		{name: "an old violation, scaled", before: workload("api", 1, "a", onHost), after: workload("api", 2, "a", onHost), broken: "host"},
		{name: "an old violation in a new template", before: workload("api", 1, "a", onHost), after: workload("api", 1, "b", onHost), broken: "host", refused: "host"},
		{
			name: "an old violation of a rule that allows none", before: workload("api", 1, "a", "hostPID: true"), after: workload("api", 2, "a", "hostPID: true"),
			broken: "no-allowance", refused: "no-allowance",
			except: map[string]string{"attribution": ""}, // The commit before would be refused too, so this one is not the cause.
		},
		{name: "a Rollout", after: custom("argoproj.io/v1alpha1", "Rollout", "template", 1, "a", onHost), broken: "host", refused: "host"},
		{name: "a kind that the policy names", after: fleet(1, "a", onHost), broken: "host", refused: "host"},
		{name: "the same with an old violation, scaled", before: fleet(1, "a", onHost), after: fleet(2, "a", onHost), broken: "host"},
		{name: "the same in a new template", before: fleet(1, "a", onHost), after: fleet(1, "b", onHost), broken: "host", refused: "host"},
		{name: "an exempted workload and its Pod", after: workload("excused", 1, "a", "hostPID: true")},
		{name: "list items that moved", before: service("{name: a, port: 80}"), after: service("{name: b, port: 800}, {name: a, port: 80}"), broken: "ports"},
		{name: "another offending value", before: service("{name: a, port: 80}"), after: service("{name: a, port: 22}"), broken: "ports", refused: "ports"},
		{
			name: "a rule that only admission applies to a Pod", after: object("Pod", "p", "spec: {hostIPC: true, containers: [{name: app}]}"), broken: "pods-only", refused: "pods-only",
			except: map[string]string{"audit": ""}, // The rule names other kinds for the audit.
		},
		{
			name: "the same rule and the next Pod", after: workload("api", 1, "a", "hostIPC: true"), broken: "pods-only", refused: "pods-only",
			except: map[string]string{"audit": ""},
		},
		{name: "a Constraint on Pods and the next Pod", after: workload("api", 1, "a", "hostUsers: true"), broken: "constraint", refused: "constraint"},
		{name: "a new namespace and its first Pod", after: namespace + workload("api", 1, "a", ""), broken: "has-quota", refused: "has-quota"},
		{name: "the same with what the rule asks for", after: namespace + quota + workload("api", 1, "a", "")},
		{name: "a new Pod in an older namespace", before: namespace, after: namespace + workload("api", 1, "a", ""), broken: "has-quota"},
		{
			name: "a rule about updates", before: workload("api", 3, "a", ""), after: workload("api", 1, "a", ""), refused: "no-shrinking",
		},
		{name: "a rule that quotes a Secret in the inventory", before: secret("login", "password", password), after: secret("login", "password", password) + reader,
			broken: "stored-secret", refused: "stored-secret"},
		{name: "a rule that quotes the Secret under review", after: secret("login", "forbidden", password), broken: "own-secret", refused: "own-secret"},
		{
			name: "a value that is not in the repository", after: workload("api", 1, "a", `hostNetwork: "${HOST}"`), broken: "host?", refused: "host?",
			// A cluster is sent the real value. In a pull request, a person can vouch for it.
			except: map[string]string{"admission": "", "audit": "", "attribution": "", "pr": "unknown-change"},
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, tc.before, tc.after)
			for drivers, want := range map[*[]string]string{&ofState: tc.broken, &ofChange: tc.refused} {
				for _, driver := range *drivers {
					want := want
					if other, differs := tc.except[driver]; differs {
						want = other
					}
					got, output := w.ask(driver)
					if got != want {
						t.Errorf("%s gives %q, want %q\n%s", driver, got, want, output)
					}
					// Stock OPA hands a rule's words to its caller, which gave it the Secret.
					if driver != "opa" && leaks(output) {
						t.Errorf("%s shows a Secret's value:\n%s", driver, output)
					}
				}
			}
		})
	}
}

func leaks(output string) bool {
	return strings.Contains(strings.ToLower(output), password) || strings.Contains(output, base64.StdEncoding.EncodeToString([]byte(password)))
}

func TestAForgeRuleSeesWhichValueOfASecretChanged(t *testing.T) {
	for value, want := range map[string]string{password + "!": "secret-changed", password: ""} {
		w := newWorld(t, secret("guarded", "key", password), strings.Replace(secret("guarded", "key", value), " data:", " type: Opaque, data:", 1))
		got, output := w.ask("pr")
		if got != want || leaks(output) || want != "" && !strings.Contains(output, "key went from (redacted) to (redacted, changed)") {
			t.Errorf("pr gives %q, want %q\n%s", got, want, output)
		}
		if got := w.forgeEntryPoint(false); got != want {
			t.Errorf("stock OPA gives %q, want %q", got, want)
		}
	}
}

func TestAnUnknownTeamIsUndecidedEverywhere(t *testing.T) {
	w := newWorld(t, secret("guarded", "key", password), secret("guarded", "key", "other"))
	facts := w.facts(true)
	if got, output := w.decidePull(facts); got != "secret-changed?" {
		t.Errorf("pr gives %q\n%s", got, output)
	}
	if got := w.forgeEntryPoint(true); got != "secret-changed?" {
		t.Errorf("stock OPA gives %q", got)
	}
	if verdict := w.pair.Forge.Decide(t.Context(), facts.ForgeInput, facts.At); verdict.Allowed() || !verdict.Undecided() {
		t.Errorf("an embedder gets %+v", verdict)
	}
}

func TestAPullRequestIsWarnedOfPodsThatAnOlderNamespaceMayNotGet(t *testing.T) {
	_, output := newWorld(t, namespace, namespace+workload("api", 1, "a", "")).ask("pr")
	for _, want := range []string{"warning: StatefulSet shop/api breaks rule has-quota", "in its Pods, at admission: no quota (refused unless the namespace is older than the rule)"} {
		if !strings.Contains(output, want) {
			t.Errorf("want %q in\n%s", want, output)
		}
	}
}
