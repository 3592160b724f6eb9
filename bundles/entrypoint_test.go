package bundles

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage"
	"github.com/open-policy-agent/opa/v1/storage/inmem"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/spec"
)

// plainOPA evaluates a bundle's entry point on whole inputs, with no read sets and no cache.
type plainOPA struct {
	store storage.Store
	query rego.PreparedEvalQuery
}

func newPlainOPA(t *testing.T, b *Bundle) plainOPA {
	t.Helper()
	c := b.contents
	var config map[string]any
	if err := engine.Decode(c.Files[spec.File(c.Gate)], &config); err != nil {
		t.Fatal(err)
	}
	store := inmem.NewFromObject(map[string]any{"remit": map[string]any{c.Gate + "_config": config}})
	options := []func(*rego.Rego){rego.Store(store), rego.Query("data.remit." + c.Gate + "_main.violations")}
	for name, text := range c.Files {
		version := ast.RegoV1
		if slices.Contains(c.RegoV0, name) {
			version = ast.RegoV0
		}
		if strings.HasSuffix(name, ".rego") {
			options = append(options, rego.ParsedModule(must(ast.ParseModuleWithOpts(name, string(text), ast.ParserOptions{RegoVersion: version}))))
		}
	}
	return plainOPA{store, must(rego.New(options...).PrepareForEval(t.Context()))}
}

func (p plainOPA) setInventory(t *testing.T, objects map[ObjectRef]Object) {
	t.Helper()
	root := map[string]any{}
	for ref, o := range objects {
		parent, path := root, ref.inventoryPath()
		for _, key := range path[:len(path)-1] {
			if parent[key] == nil {
				parent[key] = map[string]any{}
			}
			parent, _ = parent[key].(map[string]any)
		}
		parent[ref.Name] = o
	}
	if err := storage.WriteOne(t.Context(), p.store, storage.AddOp, storage.Path{"inventory"}, root); err != nil {
		t.Fatal(err)
	}
}

func (p plainOPA) findings(t *testing.T, input map[string]any) []string {
	t.Helper()
	var findings []Finding
	if err := engine.Roundtrip(must(p.query.Eval(t.Context(), rego.EvalInput(input)))[0].Expressions[0].Value, &findings); err != nil {
		t.Fatal(err)
	}
	return inFull(findings)
}

func inFull(findings []Finding) []string {
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprint(f.Rule, "|", f.Enforcement, "|", f.Object, "|", f.Field, "|", f.Path, "|", strings.Split(f.Message, " (Namespace")[0], "|", f.Fix, "|", f.Patch, "|", f.Cluster, "|", f.File, "|", f.Line))
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

func (r Review) asInput() map[string]any {
	review := map[string]any{"object": r.Object, "oldObject": r.OldObject, "operation": r.Operation}
	return map[string]any{"review": review, "stage": "check", "cluster": r.Cluster, "now": r.Now.Format(time.RFC3339)}
}

var everyFeature = hostNetworkRule + replicasRule + uniqueHostRule + helperUsers + ownTemplates + alwaysTemplate +
	withCustom(clusterRule("echo", "ConfigMap, Namespace", `
violation contains {"msg": "a key", "path": ["data", key], "fix": "Drop it.", "patch": [{"op": "add", "path": ["data", key, 0], "value": {"a": true}}, {"op": "remove", "path": "/data"}, 7]} if some key, "x" in input.review.object.data
violation contains json.marshal([input.review.kind, input.review.namespace, input.review.operation, object.get(input.review, ["namespaceObject", "metadata"], null)]) if true`),
		"admission: {operations: [CREATE, DELETE]}") +
	constraint("Registries", "registries", "{match: {kinds: [{apiGroups: [''], kinds: [Pod]}], excludedNamespaces: [kube-*], name: api*}, parameters: {}}") +
	constraint("Limits", "limits", "{enforcementAction: warn, match: {scope: Namespaced, source: Generated, labelSelector: {matchLabels: {app: api}}}, parameters: {memory: 2Gi}}") +
	constraint("Labels", "labels", "{enforcementAction: dryrun, match: {namespaceSelector: {matchExpressions: [{key: tier, operator: In, values: [front]}, {key: app, operator: Exists}]}}, parameters: {keys: [app]}}") +
	constraint("Always", "always", "{match: {scope: Cluster, namespaces: ['*a*'], labelSelector: {matchExpressions: [{key: tier, operator: NotIn, values: [back]}, {key: app, operator: DoesNotExist}]}}}") +
	constraint("Hosts", "hosts", "{match: {kinds: [{kinds: [Ingress]}]}}") +
	placedSettings + "gatekeeper: {expandWorkloads: true}\n"

// The fast path, with its cache on and off, against plain OPA on the whole input,
// while bundles are swapped, the inventory changes and an exemption expires.
func TestTheEvaluatorAgreesWithPlainOPA(t *testing.T) {
	var releases []*Bundle
	var plain []plainOPA
	for _, source := range []string{everyFeature, strings.NewReplacer("most: 4", "most: 1", "spec.hostNetwork\n", "spec.hostNetwork == false\n").Replace(everyFeature)} {
		b := compileTxtar(t, source).Bundle(GateCluster)
		releases, plain = append(releases, b), append(plain, newPlainOPA(t, b))
	}
	g, inventory, stored, fired := newGenerator(2), NewInventory(), map[ObjectRef]Object{}, map[string]int{}
	seen := []Object{g.object()}
	for i := range 900 {
		object := seen[g.IntN(len(seen))]
		if g.IntN(3) > 0 {
			object = g.object()
			seen = append(seen, object)
		}
		review := Review{
			Object: object, Operation: g.pick("CREATE CREATE CREATE UPDATE DELETE"), Cluster: g.pick("prod prod staging lab other "),
			Inventory: inventory, Now: today.Add(time.Duration(g.IntN(3)) * 6 * time.Hour),
		}
		switch review.Operation {
		case "UPDATE":
			review.OldObject = g.like(object)
		case "DELETE":
			review.Object, review.OldObject = nil, object
		}
		n := i / 50 % 2
		if i == 300 || i == 350 { // By itself it would come at no fixed point.
			if planned := releases[n].engine.Plan(); planned < len(releases[n].rules)/2 {
				t.Fatalf("only %d of %d rules have a plan", planned, len(releases[n].rules))
			}
		}
		plain[n].setInventory(t, stored)
		want := plain[n].findings(t, review.asInput())
		for _, review.NoCache = range []bool{false, true, false} {
			verdict := releases[n].Review(t.Context(), review)
			if diff := cmp.Diff(want, inFull(verdict.Findings)); diff != "" {
				t.Fatalf("review %d, %v, cache off: %v (-plain +remit):\n%s", i, review.asInput(), review.NoCache, diff)
			}
			for _, f := range verdict.Findings {
				fired[f.Rule]++
			}
			fired["an exemption"] += len(verdict.Exempted)
		}
		if ref := object.Ref(); (ref.Kind == "Ingress" || ref.Kind == "Namespace") && g.IntN(3) > 0 {
			inventory.Put(object)
			stored[ref] = object
		} else {
			inventory.Delete(ref)
			delete(stored, ref)
		}
	}
	if len(fired) != len(releases[0].rules)+1 || fired["an exemption"] == 0 {
		t.Errorf("not every rule was put to the test: %v", fired)
	}
}

func TestTheForgeEntryPointAgrees(t *testing.T) {
	b := compileTxtar(t, ceilingRule).Bundle(GateForge)
	plain, in := newPlainOPA(t, b), raisedReplicas(t)
	in.PR.Approvals = []string{"reviewer"}
	var input map[string]any
	if err := engine.Roundtrip(in, &input); err != nil {
		t.Fatal(err)
	}
	for now, count := range map[time.Time]int{today: 2, today.AddDate(0, 0, 1): 3} {
		input["now"] = now.UnixNano()
		got := inFull(b.Decide(t.Context(), in, now).Findings)
		if diff := cmp.Diff(plain.findings(t, input), got); diff != "" || len(got) != count {
			t.Errorf("at %v, %d findings (-plain +remit):\n%s", now, len(got), diff)
		}
	}
}

func TestAnEntryPointRefusesAnEmptyInput(t *testing.T) {
	policy := compileTxtar(t, hostNetworkRule)
	for _, gate := range []Gate{GateCluster, GateForge} {
		if got := newPlainOPA(t, policy.Bundle(gate)).findings(t, map[string]any{"request": map[string]any{}}); len(got) != 1 || !strings.Contains(got[0], "the input holds no") {
			t.Errorf("%s: %v", gate, got)
		}
	}
}

// The lint only tells the author. Here a rule that prints all it can see has got past it.
func TestNoIdentityReachesARule(t *testing.T) {
	c := compileTxtar(t, clusterRule("spy", `"*", Pod`, `violation contains {"msg": json.marshal([input.parameters, data.inventory])} if true`)).Bundle(GateCluster).contents
	const file = "cluster/spy/rule.rego"
	c.Files[file] = []byte(strings.Replace(string(c.Files[file]), "input.parameters", "input", 1))
	b := must(load(c, Info{Gate: GateCluster}))
	if problems := b.Lint(); len(problems) == 0 || problems[0].Check != "requester-identity" {
		t.Errorf("linting the bundle again gave %v", problemLines(problems))
	}
	plain, g := newPlainOPA(t, b), newGenerator(3)
	signed := func(o Object) Object {
		metadata := maps.Clone(o.fields("metadata"))
		metadata["managedFields"] = []any{map[string]any{"manager": g.pick("kubectl flux helm")}}
		o = maps.Clone(o)
		o["metadata"] = metadata
		return o
	}
	for range 100 {
		object := g.object()
		old, other := g.like(object), g.object()
		namespace := yamlObject(t, "{apiVersion: v1, kind: Namespace, metadata: {name: shop}}")
		want := inFull(b.Review(t.Context(), Review{Object: object, OldObject: old, Operation: "UPDATE", NamespaceObject: namespace, Inventory: NewInventory(other)}).Findings)
		if len(want) == 0 {
			t.Fatalf("the rule saw nothing of %v", object)
		}
		review := Review{Object: signed(object), OldObject: signed(old), Operation: "UPDATE", NamespaceObject: signed(namespace), Inventory: NewInventory(signed(other))}
		if diff := cmp.Diff(want, inFull(b.Review(t.Context(), review).Findings)); diff != "" {
			t.Fatalf("managedFields changed a verdict:\n%s", diff)
		}
		requester := map[string]any{"username": g.pick("admin reconciler"), "groups": []any{g.pick("system:masters dev")}}
		request := map[string]any{
			"object": review.Object, "oldObject": review.OldObject, "operation": "UPDATE", "namespaceObject": review.NamespaceObject,
			"userInfo": requester, "uid": g.pick("1 2"), "dryRun": g.IntN(2) == 0, "options": map[string]any{"fieldManager": g.pick("kubectl flux")},
		}
		plain.setInventory(t, map[ObjectRef]Object{other.Ref(): signed(other)})
		if diff := cmp.Diff(want, plain.findings(t, map[string]any{"review": request, "request": request})); diff != "" {
			t.Fatalf("identity reached a rule through the entry point:\n%s", diff)
		}
	}
}
