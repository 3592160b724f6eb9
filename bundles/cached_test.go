package bundles

import (
	"strings"
	"testing"
	"testing/fstest"

	"github.com/google/go-cmp/cmp"
)

// memoryCache counts the values that it is given, which tells a hit from a miss.
type memoryCache struct {
	values map[string][]byte
	puts   int
}

func (c *memoryCache) Get(kind string, key []byte) ([]byte, bool) {
	value, ok := c.values[kind+string(key)]
	return value, ok
}

func (c *memoryCache) Put(kind string, key, value []byte) {
	c.values[kind+string(key)] = value
	c.puts++
}

// This policy's rules need modules that they do not name: through another rule
// of a helper's file, another file of its package, a mock, an else and a data file.
var tangledPolicy = replicasRule + hostNetworkRule + uniqueHostRule + ceilingRule + alwaysTemplate +
	constraint("Always", "always", "{match: {kinds: [{apiGroups: [''], kinds: [Secret]}]}}") +
	clusterRule("first", "ConfigMap", `violation contains {"msg": data.remit.lib.both.first} if true`) +
	clusterRule("second", "Service", `violation contains {"msg": msg} if msg := data.remit.lib.both.second(1) with data.remit.lib.far.name as data.remit.lib.mock.name`) +
	clusterRule("broken", "Pod", `violation contains {"msg": "x"} if to_number(input.review.name) > 1`) + `-- lib/both/a.rego --
package remit.lib.both
first := sibling
second(n) := "none" if n == 0 else := data.remit.lib.far.name(n)
-- lib/both/b.rego --
package remit.lib.both
sibling := "sibling"
-- lib/far/far.rego --
package remit.lib.far
name(_) := "far"
-- lib/mock/mock.rego --
package remit.lib.mock
name(_) := "mock"
-- cluster/legacy/data.yaml --
banned: [api]
-- cluster/legacy/main.rego --
package main
deny contains "banned" if input.metadata.name in data.banned
`

func TestACachedPolicyGivesTheSameVerdicts(t *testing.T) {
	cache, fresh := &memoryCache{values: map[string][]byte{}}, compileTxtar(t, tangledPolicy)
	CompileCached(txtarFS(tangledPolicy), cache, GateCluster, GateForge)
	ingress := "{apiVersion: networking.k8s.io/v1, kind: Ingress, metadata: {name: NAME, namespace: shop}, spec: {host: a}}"
	inventory := NewInventory(yamlObject(t, ingress))
	fired := map[string]bool{}
	for _, object := range []Object{
		deployment(t, "shop", "{replicas: 9, template: {spec: {hostNetwork: true}}}"), yamlObject(t, strings.Replace(ingress, "NAME", "new", 1)),
		yamlObject(t, "{apiVersion: v1, kind: ConfigMap}"), yamlObject(t, "{apiVersion: v1, kind: Service}"), yamlObject(t, "{apiVersion: v1, kind: Secret}"),
	} {
		// Each object gets bundles of its own, in which no other rule has been compiled yet.
		warm, _ := CompileCached(txtarFS(tangledPolicy), cache, GateCluster, GateForge)
		review := Review{Object: object, Inventory: inventory, Now: today}
		want := fresh.Bundle(GateCluster).Review(t.Context(), review).Findings
		wantFindings(t, object.Ref().String(), warm[0].Review(t.Context(), review).Findings, findingLines(want)...)
		for _, f := range want {
			fired[f.Rule] = true
		}
		wantFindings(t, "forge", warm[1].Decide(t.Context(), raisedReplicas(t), today).Findings,
			findingLines(fresh.Bundle(GateForge).Decide(t.Context(), raisedReplicas(t), today).Findings)...)
		for _, b := range warm {
			other := fresh.Bundle(b.Info().Gate)
			if b.Info() != other.Info() {
				t.Errorf("the bundle is %v, want %v", b.Info(), other.Info())
			}
			for i, r := range b.rules {
				if diff := cmp.Diff(other.rules[i].reads(), r.reads()); diff != "" {
					t.Errorf("the read set of %s: %s", r.ID, diff)
				}
			}
		}
	}
	if rules := len(fresh.Bundle(GateCluster).rules); cache.puts != 2 || len(fired) != rules {
		t.Errorf("%d bundles were cached; of %d rules, these fired: %v", cache.puts, rules, fired)
	}
}

func TestAnyChangeToThePolicyMissesTheCache(t *testing.T) {
	const policy = "-- remit.yaml --\nexclude: [cluster/old/**]\n-- cluster/old/a.rego --\n"
	write := func(name, text string) func(fstest.MapFS) {
		return func(fsys fstest.MapFS) { fsys[name] = &fstest.MapFile{Data: []byte(text)} }
	}
	const rule = "cluster/no_host_network/rule.rego"
	for name, tc := range map[string]struct {
		change  func(fstest.MapFS)
		refused bool
	}{
		"settings":        {write("remit.yaml", "exclude: [cluster/old/**]\nrules: {no-host-network: {enforcement: warn}}"), false},
		"a data file":     {write("data.yaml", "a: 1"), false},
		"excluded file":   {write("cluster/old/b.rego", ""), false},
		"deleted rule":    {func(fsys fstest.MapFS) { delete(fsys, rule) }, false},
		"renamed rule":    {func(fsys fstest.MapFS) { fsys["cluster/no_host_network/x.rego"] = fsys[rule]; delete(fsys, rule) }, false},
		"edited rule":     {write(rule, strings.SplitN(clusterRule("no-host-network", "Pod", `violation contains {"msg": "x"} if input.review.userInfo`), "\n", 2)[1]), true},
		"broken test":     {write("cluster/no_host_network/rule_test.rego", "package"), true},
		"stray file":      {write("remit.yml", ""), true},
		"misspelt folder": {write("clusters/a/a.rego", ""), true},
	} {
		t.Run(name, func(t *testing.T) {
			cache, fsys := &memoryCache{values: map[string][]byte{}}, txtarFS(policy+hostNetworkRule)
			before, _ := CompileCached(fsys, cache, GateCluster)
			tc.change(fsys)
			for range 2 {
				after, problems := CompileCached(fsys, cache, GateCluster)
				if before == nil || (after == nil) != tc.refused || (len(problems) > 0) != tc.refused {
					t.Fatalf("the bundles are %v and %v, with problems %v", before, after, problemLines(problems))
				}
			}
			if want := map[bool]int{false: 2, true: 1}[tc.refused]; cache.puts != want {
				t.Errorf("%d bundles were cached, want %d", cache.puts, want)
			}
		})
	}
}

func TestAnEntryThatCannotBeReadIsReplaced(t *testing.T) {
	cache := &memoryCache{values: map[string][]byte{}}
	CompileCached(txtarFS(hostNetworkRule), cache, GateCluster)
	for key, value := range cache.values {
		cache.values[key] = value[:len(value)/2]
	}
	loaded, _ := CompileCached(txtarFS(hostNetworkRule), cache, GateCluster)
	if len(loaded) != 1 || len(loaded[0].Rules()) != 1 || cache.puts != 2 {
		t.Errorf("the bundles are %v, after %d were cached", loaded, cache.puts)
	}
}
