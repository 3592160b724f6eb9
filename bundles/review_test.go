package bundles

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func wantFindings(t *testing.T, what string, got []Finding, want ...string) {
	t.Helper()
	if diff := cmp.Diff(want, findingLines(got)); diff != "" {
		t.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

func deployment(t *testing.T, namespace, spec string) Object {
	t.Helper()
	return yamlObject(t, "{apiVersion: apps/v1, kind: Deployment, metadata: {name: api, namespace: '"+namespace+"'}, spec: "+spec+"}")
}

func TestAPodRuleJudgesEveryWorkload(t *testing.T) {
	b := compileTxtar(t, hostNetworkRule).Bundle(GateCluster)
	const pod = "{spec: {hostNetwork: true}}"
	for object, field := range map[string]string{
		"apiVersion: v1, kind: Pod, spec: {hostNetwork: true}":                                      "spec",
		"apiVersion: v1, kind: PodTemplate, template: " + pod:                                       "template.spec",
		"apiVersion: v1, kind: ReplicationController, spec: {template: " + pod + "}":                "spec.template.spec",
		"apiVersion: apps/v1, kind: StatefulSet, spec: {template: " + pod + "}":                     "spec.template.spec",
		"apiVersion: batch/v1, kind: Job, spec: {template: " + pod + "}":                            "spec.template.spec",
		"apiVersion: batch/v1, kind: CronJob, spec: {jobTemplate: {spec: {template: " + pod + "}}}": "spec.jobTemplate.spec.template.spec",
		"apiVersion: other.example/v1, kind: Job, spec: {template: " + pod + "}":                    "",
		"apiVersion: other.example/v1, kind: Pod, spec: {hostNetwork: true}":                        "",
	} {
		var want []string
		if field != "" {
			want = []string{"deny no-host-network " + field + ".hostNetwork: hostNetwork is true"}
		}
		wantFindings(t, object, b.Review(t.Context(), Review{Object: yamlObject(t, "{"+object+"}")}).Findings, want...)
	}
}

const placedSettings = `-- remit.yaml --
clusters: [{name: prod, labels: {env: prod}}, {name: staging}, {name: lab}]
rules:
  max-replicas:
    parameters: {most: 4}
    scope: {clusters: [prod, stag*], excludedNamespaces: [kube-*]}
    overrides:
      - {clusters: [staging], enforcement: warn}
      - {namespaces: [batch-*], parameters: {most: 6}}
      - {clusterLabels: {env: prod}, namespaces: [batch-big], parameters: {most: 8}}
      - {namespaces: [quiet], enforcement: audit}
      - {namespaces: [free], enforcement: off}
exemptions:
  - {rule: max-replicas, objects: [{kind: Deployment, namespace: sale, name: a*}], clusters: [prod], reason: A sale., expires: 2030-01-15}
  - {rule: no-host-network, objects: [{kind: DaemonSet, name: cni}], reason: It is the network., expires: 9999-01-01}
`

func TestSettingsSelectClustersAndNamespaces(t *testing.T) {
	b := compileTxtar(t, replicasRule+hostNetworkRule+placedSettings).Bundle(GateCluster)
	for _, tc := range []struct {
		cluster, namespace string
		stage              Stage
		want               string
	}{
		{"prod", "shop", StageCheck, "deny 4"},
		{"staging", "shop", StageCheck, "warn 4"},
		{"lab", "shop", StageCheck, ""},
		{"prod", "kube-system", StageCheck, ""},
		{"staging", "batch-big", StageCheck, "warn 6"},
		{"prod", "batch-big", StageCheck, "deny 8"},
		{"prod", "free", StageCheck, ""},
		{"prod", "quiet", StageCheck, "audit 4"},
		{"prod", "quiet", StageAudit, "audit 4"},
		{"prod", "quiet", StageAdmission, ""},
		{"prod", "sale", StageCheck, ""},
		// What is not known is never a way out.
		{"", "batch-big", StageCheck, "deny 6"},
		{"misspelt", "sale", StageCheck, "deny 4"},
		{"prod", "", StageCheck, "deny 4"},
	} {
		var want []string
		if enforcement, most, ok := strings.Cut(tc.want, " "); ok {
			want = []string{enforcement + " max-replicas spec.replicas: more than " + most}
		}
		verdict := b.Review(t.Context(), Review{Object: deployment(t, tc.namespace, "{replicas: 9}"), Cluster: tc.cluster, Stage: tc.stage, Now: today})
		wantFindings(t, tc.cluster+"/"+tc.namespace, verdict.Findings, want...)
	}
	alone := b.Isolate("max-replicas").Review(t.Context(), Review{Object: deployment(t, "free", "{replicas: 9}")})
	wantFindings(t, "isolated", alone.Findings, "deny max-replicas spec.replicas: more than 3")
}

func TestAnExemptionEndsOnTime(t *testing.T) {
	b := compileTxtar(t, replicasRule+hostNetworkRule+placedSettings).Bundle(GateCluster)
	at := func(now time.Time) Verdict {
		return b.Review(t.Context(), Review{Object: deployment(t, "sale", "{replicas: 9}"), Cluster: "prod", Now: now})
	}
	midnight := time.Date(2030, 1, 16, 0, 0, 0, 0, time.UTC)
	if v := at(midnight.Add(-time.Second)); v.Denied() || len(v.Exempted) != 1 || v.Exempted[0].Exemption.Reason != "A sale." {
		t.Errorf("on its last day: %+v", v)
	}
	if v := at(midnight); !v.Denied() || v.Findings[0].Exemption == nil {
		t.Errorf("once expired: %+v", v)
	}
	if v := at(time.Time{}); !v.Denied() {
		t.Errorf("with no time: %+v", v)
	}
	pod := yamlObject(t, "{apiVersion: v1, kind: Pod, metadata: {name: cni-x1, namespace: net}, spec: {hostNetwork: true}}")
	owner := yamlObject(t, "{apiVersion: apps/v1, kind: DaemonSet, metadata: {name: cni, namespace: net}}")
	if !b.Review(t.Context(), Review{Object: pod, Now: today}).Denied() || b.Review(t.Context(), Review{Object: pod, Owners: []Object{owner}, Now: today}).Denied() {
		t.Error("a Pod must be exempt exactly when its owner is given")
	}
}

func TestAFailingRuleIsAFindingAndHidesNothing(t *testing.T) {
	b := compileTxtar(t, hostNetworkRule+
		clusterRule("conflict", "Pod", "v := 1 if input.review.object\nv := 2 if input.review.object\n"+`violation contains {"msg": "x"} if v == 3`)+
		clusterRule("mute", "Pod", `violation contains {"message": "x"} if true`)+
		clusterRule("parse", "Pod", `violation contains {"msg": "x"} if to_number(input.review.object.spec.n) > 1`)+
		clusterRule("slow", "Pod", `violation contains {"msg": "x"} if { some a in numbers.range(1, 100000); some b in numbers.range(1, 100000); a + b < 0 }`),
	).Bundle(GateCluster)
	review := Review{Object: yamlObject(t, "{apiVersion: v1, kind: Pod, spec: {hostNetwork: true, 'n': many}}"), RuleBudget: time.Second}
	for range 2 { // An error is not cached.
		wantFindings(t, "findings", b.Review(t.Context(), review).Findings,
			"deny conflict : the rule could not be evaluated: rule data.remit.cluster.conflict.v produced conflicting values: 1 at cluster/conflict/rule.rego:8 2 at cluster/conflict/rule.rego:9 (cluster/conflict/rule.rego:9)",
			"deny mute : the rule could not be evaluated: it gave a violation without a msg",
			"deny no-host-network spec.hostNetwork: hostNetwork is true",
			`deny parse : the rule could not be evaluated: to_number: strconv.ParseFloat: parsing "many": invalid syntax (cluster/parse/rule.rego:8)`,
			"deny slow : the rule could not be evaluated: it ran for longer than 1s")
	}
	stopped, stop := context.WithCancel(t.Context())
	stop()
	if v := b.Isolate("slow").Review(stopped, review); !v.Denied() || !v.Findings[0].Failed {
		t.Errorf("a stopped review: %+v", v)
	}
	if !b.Review(t.Context(), Review{}).Denied() || !b.Decide(t.Context(), ForgeInput{}, today).Denied() {
		t.Error("a misused bundle passed")
	}
}

func TestStagesAndOperations(t *testing.T) {
	const body = `violation contains {"msg": concat(" ", [input.review.operation, input.review.kind.kind, input.review.namespace])} if true`
	b := compileTxtar(t, withCustom(clusterRule("moved", "Namespace", body), "admission: {kinds: [Pod], operations: [CREATE]}")+
		withCustom(clusterRule("deletes", "ConfigMap", body), "admission: {operations: [DELETE]}")+clusterRule("plain", "ConfigMap", body)).Bundle(GateCluster)
	namespace := yamlObject(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
	pod := yamlObject(t, "{apiVersion: v1, kind: Pod, metadata: {namespace: shop}}")
	settings := yamlObject(t, "{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop}}")
	judge := func(r Review) []Finding { return b.Review(t.Context(), r).Findings }
	wantFindings(t, "checked Namespace", judge(Review{Object: namespace}), "deny moved : CREATE Namespace shop")
	wantFindings(t, "checked Pod", judge(Review{Object: pod}))
	wantFindings(t, "admitted Namespace", judge(Review{Object: namespace, Stage: StageAdmission}))
	wantFindings(t, "admitted Pod", judge(Review{Object: pod, Stage: StageAdmission}), "deny moved : CREATE Pod shop")
	wantFindings(t, "admitted Deployment", judge(Review{Object: deployment(t, "shop", "{template: {}}"), Stage: StageAdmission}))
	wantFindings(t, "created", judge(Review{Object: settings}), "deny plain : CREATE ConfigMap shop")
	wantFindings(t, "deleted", judge(Review{OldObject: settings, Operation: "DELETE"}), "deny deletes : DELETE ConfigMap shop")
}

func TestAnUnknownValueMattersOnlyToRulesThatReadIt(t *testing.T) {
	b := compileTxtar(t, hostNetworkRule+replicasRule+placedSettings).Bundle(GateCluster)
	object := deployment(t, "shop", `{replicas: "${N}", template: {spec: {hostNetwork: true, containers: [{image: "${IMAGE}"}]}}}`)
	v := b.Review(t.Context(), Review{Object: object, Unknown: [][]string{{"spec", "replicas"}, {"spec", "template", "spec", "containers", "0", "image"}}})
	wantFindings(t, "findings", v.Findings, "deny no-host-network spec.template.spec.hostNetwork: hostNetwork is true")
	wantFindings(t, "unchecked", v.Unchecked, "deny max-replicas spec.replicas: the value of spec.replicas is not known before it is applied")

	v = b.Review(t.Context(), Review{Object: deployment(t, "kube-${X}", "{replicas: 9}"), Unknown: [][]string{{"metadata", "namespace"}}})
	wantFindings(t, "an unknown namespace", v.Findings, "deny max-replicas spec.replicas: more than 4")
}

var uniqueHostRule = clusterRule("unique-host", "Ingress", `violation contains {"msg": sprintf("%s/%s has it", [namespace, name])} if {
	other := data.inventory.namespace[namespace]["networking.k8s.io/v1"].Ingress[name]
	other.spec.host == input.review.object.spec.host
	name != input.review.name
}`)

func TestRulesSeeChangesToTheInventory(t *testing.T) {
	b := compileTxtar(t, uniqueHostRule).Bundle(GateCluster)
	ingress := func(name, host string) Object {
		return yamlObject(t, "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: "+name+", namespace: shop}, spec: {host: "+host+"}}")
	}
	inventory := NewInventory(ingress("old", "b"))
	judge := func(inv *Inventory) []Finding {
		return b.Review(t.Context(), Review{Object: ingress("new", "a"), Inventory: inv}).Findings
	}
	wantFindings(t, "another host", judge(inventory))
	inventory.Put(ingress("old", "a"))
	wantFindings(t, "the same host", judge(inventory), "deny unique-host : shop/old has it")
	wantFindings(t, "no inventory", judge(nil))
	inventory.Delete(ingress("old", "a").Ref())
	wantFindings(t, "deleted", judge(inventory))
	kinds, open := b.Rules()[0].InventoryKinds()
	if diff := cmp.Diff([]ObjectRef{{APIVersion: "networking.k8s.io/v1", Kind: "Ingress"}}, kinds); diff != "" || open {
		t.Errorf("open is %v; %s", open, diff)
	}
}

func TestSecretValuesStayOutOfFindings(t *testing.T) {
	b := compileTxtar(t, clusterRule("leaky", "Secret", `violation contains {"msg": sprintf("%s is %s or %q", [key, value, base64.decode(value)])} if some key, value in input.review.object.data`)).Bundle(GateCluster)
	secret := yamlObject(t, "{apiVersion: v1, kind: Secret, data: {password: aHVuInRlcjIK}}")
	wantFindings(t, "findings", b.Review(t.Context(), Review{Object: secret}).Findings, `deny leaky : password is [hidden] or "[hidden]"`)
}

var ceilingRule = withCustom(forgeRule("ceiling", `violation contains {"msg": sprintf("above %v", [input.parameters.most]), "object": i, "path": ["spec", "replicas"], "approvers": ["sre"]} if {
	some i, change in input.objects
	change.after.spec.replicas > input.parameters.most
}
violation contains {"msg": "nobody approved", "file": "a.yaml"} if count(input.pr.approvals) == 0`), "parameters: {properties: {most: {default: 3}}}") + `-- remit.yaml --
clusters: [{name: prod}, {name: staging}]
rules:
  ceiling:
    scope: {excludedNamespaces: [kube-system]}
    overrides: [{clusters: [staging], enforcement: warn, parameters: {most: 5}}]
exemptions: [{rule: ceiling, objects: [{kind: Deployment, namespace: sale, name: api}], reason: A sale., expires: 2030-01-15}]
`

func raisedReplicas(t *testing.T) ForgeInput {
	in := ForgeInput{}
	for i, place := range [][2]string{{"staging", "shop"}, {"prod", "kube-system"}, {"prod", "sale"}, {"prod", "shop"}} {
		in.Objects = append(in.Objects, ObjectChange{After: deployment(t, place[1], "{replicas: 9}"), Cluster: place[0], File: "api.yaml", Line: i + 1})
	}
	return in
}

func TestDecideGivesEachObjectItsOwnSetting(t *testing.T) {
	v := compileTxtar(t, ceilingRule).Bundle(GateForge).Decide(t.Context(), raisedReplicas(t), today)
	wantFindings(t, "findings", v.Findings, "deny ceiling : nobody approved", "deny ceiling spec.replicas: above 3", "warn ceiling spec.replicas: above 5")
	wantFindings(t, "exempted", v.Exempted, "deny ceiling spec.replicas: above 3")
	if f := v.Findings[1]; f.Cluster != "prod" || f.Line != 4 || f.Object.String() != "Deployment shop/api" || f.Approvers[0] != "sre" {
		t.Errorf("the finding points at %+v", f)
	}
}
