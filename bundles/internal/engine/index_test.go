package engine

import (
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/rego"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/archive"
)

var generatedJoins = flag.Int("joins", 150, "how many generated rules to compare with stock OPA")

const ingressVersion = "networking.k8s.io/v1"

// uniqueHostRules are ways in which people write that no two Ingresses share a host. The index must serve each.
var uniqueHostRules = map[string]string{
	"plain": `violation contains sprintf("%s/%s has %v", [namespace, name, rule.host]) if {
		some rule in input.review.object.spec.rules
		some namespace, name
		other := data.inventory.namespace[namespace]["networking.k8s.io/v1"].Ingress[name]
		[namespace, name] != [input.review.namespace, input.review.name]
		some theirs in other.spec.rules
		theirs.host == rule.host
	}`,
	"in the manner of gatekeeper-library": `itself(o, review) if { o.metadata.name == review.name; o.metadata.namespace == review.namespace }
	violation contains sprintf("%v is taken", [host]) if {
		host := input.review.object.spec.rules[_].host
		other := data.inventory.namespace[_][version].Ingress[_]
		regex.match("^(extensions|networking.k8s.io)/", version)
		other.spec.rules[_].host == host
		not itself(other, input.review)
	}`,
	"a set of hosts": `mine := {rule.host | some rule in input.review.object.spec.rules}
	violation contains sprintf("%v has %v", [other.metadata.name, rule.host]) if {
		some other in data.inventory.namespace[_][_].Ingress
		some rule in object.get(other.spec, "rules", [])
		rule.host in mine
	}`,
	"an intersection": `hosts(o) := {rule.host | some rule in o.spec.rules}
	others contains o if some o in data.inventory.namespace[_][_].Ingress
	violation contains sprintf("%v has %v", [other.metadata.name, shared]) if {
		some other in others
		shared := hosts(other) & hosts(input.review.object)
		count(shared) > 0
	}`,
	"owners by host": `owners[rule.host] contains name if some rule in data.inventory.namespace[_][_].Ingress[name].spec.rules
	violation contains sprintf("%v have it", [names]) if {
		names := owners[input.review.object.spec.rules[_].host] - {input.review.name}
		count(names) > 0
	}`,
	"in one class, whatever the case": `taken(host) if {
		other := data.inventory.namespace[_][_].Ingress[name]
		name != input.review.name
		other.spec.class == input.review.object.spec.class
		lower(other.spec.rules[_].host) == lower(host)
	}
	violation contains sprintf("rule %d", [i]) if taken(input.review.object.spec.rules[i].host)`,
}

// joinTrial runs one rule in the engine and in stock OPA, on an inventory that both are given.
type joinTrial struct {
	*testing.T
	*rand.Rand
	source    string
	engine    *Engine
	query     *Query
	inventory *Inventory
}

func newJoinTrial(t *testing.T, random *rand.Rand, source string, strict bool) *joinTrial {
	t.Helper()
	if !strings.Contains(source, "\npackage ") {
		source = "package p\n" + source
	}
	e, err := New(archive.Contents{Gate: "cluster", Files: map[string][]byte{"p.rego": []byte(source)}})
	if err != nil {
		t.Fatalf("%v\n%s", err, source)
	}
	query, err := e.Prepare(e.compiler.Modules["p.rego"].Package.Path.String(), strict)
	if err != nil {
		t.Fatal(err)
	}
	return &joinTrial{T: t, Rand: random, source: source, engine: e, query: query, inventory: &Inventory{}}
}

func pick[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }

func ingress(namespace, name string, hosts ...any) map[string]any {
	rules := []any{}
	for _, host := range hosts {
		rules = append(rules, map[string]any{"host": host})
	}
	return map[string]any{"metadata": map[string]any{"namespace": namespace, "name": name}, "spec": map[string]any{"class": "edge", "rules": rules}}
}

// randomIngress gives an Ingress and its path. Now and then a field is missing or of the wrong type.
func (j *joinTrial) randomIngress() (path []string, object map[string]any) {
	var hosts []any
	for range j.IntN(3) {
		host := any(fmt.Sprint(pick(j.Rand, "h", "h", "H"), j.IntN(8)))
		if j.IntN(25) == 0 {
			host = pick[any](j.Rand, nil, "", false, 10, json.Number("10.0"), []any{"h1"}, map[string]any{"a": "h1"})
		}
		hosts = append(hosts, host)
	}
	namespace, name := pick(j.Rand, "a", "b", "c", ""), fmt.Sprint("n", j.IntN(4))
	object = ingress(namespace, name, hosts...)
	spec := object["spec"].(map[string]any)
	spec["class"], spec["port"] = pick(j.Rand, "edge", "edge", "inner"), pick(j.Rand, "1", "2", "3", "4", "5", "6", "7", "many")
	switch j.IntN(40) {
	case 0:
		object["spec"] = "text"
	case 1:
		delete(spec, "rules")
	case 2:
		spec["rules"] = map[string]any{"first": map[string]any{"host": "h1"}}
	}
	path = []string{pick(j.Rand, ingressVersion, ingressVersion, ingressVersion, "extensions/v1beta1"), pick(j.Rand, "Ingress", "Ingress", "Ingress", "Route"), name}
	if namespace == "" {
		return append([]string{"cluster"}, path...), object
	}
	return append([]string{"namespace", namespace}, path...), object
}

func reviewOf(object map[string]any) map[string]any {
	metadata := object["metadata"].(map[string]any)
	return map[string]any{"review": map[string]any{"object": object, "name": metadata["name"], "namespace": metadata["namespace"]}}
}

// compare changes the inventory between reviews, and returns how many of them had a violation or an error.
func (j *joinTrial) compare(reviews int) (eventful int) {
	objects := map[string]map[string]any{}
	for range reviews {
		for range 1 + 8/(1+len(objects)) {
			path, object := j.randomIngress()
			if j.IntN(4) == 0 {
				object = nil
			}
			j.inventory.Put(path, object)
			objects[strings.Join(path, " ")] = object
		}
		_, object := j.randomIngress()
		input, parameters := reviewOf(object), map[string]any{"shareInNamespace": j.IntN(2) == 0}
		converted, _ := NewParameters(parameters)
		violations, err := j.engine.Eval(j.Context(), Call{Query: j.query, Input: NewInput(input, j.query.Input), Parameters: converted, Inventory: j.inventory, NoCache: true})
		input["parameters"] = parameters
		wantViolations, wantErr := j.stock(input, objects)
		if got, want := fmt.Sprint(violations, err), fmt.Sprint(wantViolations, wantErr); got != want {
			j.Fatalf("got %s\nwant %s\nstrict: %v\n%s\ninput: %v\ninventory: %v", got, want, j.query.strict, j.source, input, objects)
		}
		if len(violations) > 0 || err != nil {
			eventful++
		}
	}
	return eventful
}

func (j *joinTrial) stock(input map[string]any, objects map[string]map[string]any) ([]Violation, error) {
	data := map[string]any{}
	for path, object := range objects {
		if object == nil {
			continue
		}
		level, keys := data, strings.Fields("inventory "+path)
		for _, key := range keys[:len(keys)-1] {
			if level[key] == nil {
				level[key] = map[string]any{}
			}
			level = level[key].(map[string]any)
		}
		level[keys[len(keys)-1]] = object
	}
	var builtinErrors []topdown.Error
	results, err := rego.New(rego.Compiler(j.engine.compiler), rego.Query(j.query.name+".violation"), rego.Input(input), rego.BuiltinErrorList(&builtinErrors),
		rego.Store(inmem.NewFromObjectWithOpts(data, inmem.OptReturnASTValuesOnRead(true)))).Eval(j.Context())
	if err != nil {
		return nil, plain(err)
	}
	violations, err := readViolations(ast.NewSet(slices.Collect(func(yield func(*ast.Term) bool) {
		ast.MustInterfaceToValue(results[0].Expressions[0].Value).(*ast.Array).Foreach(func(t *ast.Term) { yield(t) })
	})...))
	if j.query.strict && len(builtinErrors) > 0 {
		err = plain(&builtinErrors[0])
	}
	return violations, err
}

func TestTheIndexServesUniqueHostRules(t *testing.T) {
	pack, err := os.ReadFile("../../../rego/packs/workloads/cluster/unique_ingress_hosts/rule.rego")
	if err != nil {
		t.Fatal(err)
	}
	uniqueHostRules["the workloads pack's"] = string(pack)
	for name, source := range uniqueHostRules {
		for _, strict := range []bool{true, false} {
			t.Run(fmt.Sprint(name, ", strict ", strict), func(t *testing.T) {
				j := newJoinTrial(t, rand.New(rand.NewPCG(1, 2)), source, strict)
				if eventful := j.compare(100); eventful < 5 {
					t.Errorf("only %d reviews found anything", eventful)
				}

				inventory := &Inventory{}
				put := func(name, host string) {
					inventory.Put([]string{"namespace", name, ingressVersion, "Ingress", name}, ingress(name, name, host))
				}
				wantShown := func(want string) {
					t.Helper()
					input := ast.MustInterfaceToValue(reviewOf(ingress("new", "new", "h7")))
					view := inventory.narrow([]string{"namespace"}, j.query.joins(), input)
					if view == nil {
						t.Fatalf("the rule is shown the whole inventory; its joins are %+v", j.query.joins())
					}
					if got := fmt.Sprint(view.Value.(ast.Object).Keys()); got != want {
						t.Errorf("the rule is shown the namespaces %s, want %s", got, want)
					}
				}
				for i := range 50 {
					put(fmt.Sprint("n", i), fmt.Sprint("h", i))
				}
				wantShown(`["n7"]`)
				put("n7", "moved")
				put("n8", "h7")
				wantShown(`["n8"]`)
				inventory.Put([]string{"namespace", "n8", ingressVersion, "Ingress", "n8"}, nil)
				wantShown(`[]`)
			})
		}
	}
}

// joinHelpers are for the rules that generateJoin writes.
const joinHelpers = `
all contains o if some o in data.inventory.namespace[_][_].Ingress
all contains o if some o in data.inventory.cluster[_].Ingress
listed := [o | some o in data.inventory.namespace[_][_].Ingress]
pairs contains {"name": n, "object": o} if some n, o in data.inventory.namespace[_][_].Ingress
by_name[n] := o if some n, o in data.inventory.namespace[_][_].Ingress
by_class[o.spec.class] contains o if some o in all
hosts(o) := {r.host | some r in o.spec.rules}
host_of(o) := o.spec.rules[_].host
first(o) := o.spec.rules[0].host
has(o, h) if o.spec.rules[_].host == h
has_or_inner(o, h) if o.spec.rules[_].host == h
has_or_inner(o, _) if o.spec.class == "inner"
rank(o, h) := 1 if has(o, h) else := 2
default fits(_, _) := false
fits(o, h) if has(o, h)
port := to_number(input.review.object.spec.port)
`

// generateJoin writes a rule that takes an object o from the inventory and relates it to a host h,
// in ways that an index can serve and in ways that only look so.
func generateJoin(random *rand.Rand) string {
	take := pick(random, `o := data.inventory.namespace[_][_].Ingress[_]`, `o := data.inventory.namespace[_][_][_][_]`, `o := data.inventory[_][_][_][_]`,
		`o := data.inventory.namespace[input.review.namespace][_].Ingress[_]`, `some o in all`, `some o in listed`, `some i, o in listed; i > 1`, `o := listed[0]`,
		`some {"object": o, "name": n} in pairs; n != "n0"`, `some o in by_name`, `some o in by_class[input.review.object.spec.class]`,
		`some level in data.inventory.namespace; some o in level[_].Ingress`, `some level in data.inventory.namespace; count(level) > 1; some o in level[_].Ingress`,
		`some level in data.inventory.namespace; level[_].Route; some o in level[_].Ingress`,
		`some level in data.inventory.namespace; not level["extensions/v1beta1"]; some o in level[_].Ingress`)
	relate := pick(random, `o.spec.rules[_].host == h`, `o.spec.rules[_].host = h`, `o.spec.rules[0].host == h`, `h in hosts(o)`, `hosts(o)[h]`, `has(o, h)`, `first(o) == h`,
		`host_of(o) == h`, `lower(o.spec.rules[_].host) == lower(h)`, `upper(o.spec.rules[_].host) == h`, `[o.spec.rules[_].host, o.spec.class] == [h, "edge"]`,
		`count(hosts(o) & hosts(input.review.object)) > 0`, `count(hosts(o) & hosts(input.review.object)) == 0`, `o.spec.rules == input.review.object.spec.rules`,
		`o.spec.rules[_].host != h`, `not has(o, h)`, `has_or_inner(o, h)`, `rank(o, h) == 1`, `rank(o, h) == 2`, `fits(o, h)`, `fits(o, h) == false`,
		`same := o.spec.rules[_].host == h; not same`, `object.get(o.spec.rules[_], "host", h) == h`, `object.get(o.spec, "none", h) == h`,
		`every r in o.spec.rules { r.host == h }`, `o.spec.port == input.review.object.spec.port`, `o.spec.rules[_].host in {h, "h1"}`)
	aside := func() string {
		return pick(random, `true`, `true`, `true`, `true`, `true`, `to_number(o.spec.port) > 0`, `port > 0`, `startswith(o.spec.rules[_].host, "h")`, `lower(h) != ""`,
			`host_of(o) != ""`, `o.spec.class == "edge"`, `o.metadata.name != input.review.name`, `count(all) > 5`, `count(o.spec.rules) > 0`,
			`object.get(o.spec, "class", "") != "inner"`, `not data.inventory.cluster["extensions/v1beta1"]`, `not has(o, "h2")`, `regex.match("^h", h)`)
	}
	body := strings.Join([]string{take, aside(), relate, aside()}, "; ")
	return joinHelpers + "violation contains sprintf(\"%v %v\", [h, found]) if {\nh := input.review.object.spec.rules[_].host\n" + strings.ReplaceAll(pick(random,
		`BODY; found := o.metadata`, `BODY; found := o.metadata`, `found := [o.metadata | BODY]`, `count({o | BODY}) == 0; found := "none"`,
		`some found in {o.metadata | BODY}`, `found := {o.metadata.name: o.metadata.namespace | BODY}`), "BODY", body) + "\n}"
}

func TestTheIndexAgreesWithStockOPAOnGeneratedJoins(t *testing.T) {
	indexed, eventful := 0, 0
	for seed := range *generatedJoins {
		random := rand.New(rand.NewPCG(uint64(seed), 3))
		j := newJoinTrial(t, random, generateJoin(random), seed%4 > 0)
		if j.query.joins() != nil {
			indexed++
			eventful += j.compare(25)
		}
	}
	if indexed < *generatedJoins/5 || eventful < 3*indexed {
		t.Errorf("%d rules had an index, and %d of their reviews found anything", indexed, eventful)
	}
}

func TestAnIndexThatNoRuleUsesIsDropped(t *testing.T) {
	j := newJoinTrial(t, nil, uniqueHostRules["plain"], true)
	path, object := []string{"namespace", "a", ingressVersion, "Ingress", "a"}, ingress("a", "a", "h")
	j.inventory.Put(path, object)
	j.inventory.narrow(path[:1], j.query.joins(), ast.NewObject())
	if len(j.inventory.indexes) != 1 {
		t.Fatalf("%d indexes after a review, want 1", len(j.inventory.indexes))
	}
	for range 2 * idleChanges {
		j.inventory.Put(path, object)
	}
	if len(j.inventory.indexes) != 0 {
		t.Error("the index is still kept up")
	}
}
