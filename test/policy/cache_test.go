package policy

import (
	"encoding/json"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/cachedir"
	"github.com/remit/remit/internal/yamldoc"
)

// Every pack judges all the packs' fixtures, and enough generated Pods for its plans to be made.
func TestCachedPacksAgreeWithFreshOnes(t *testing.T) {
	t.Parallel()
	policy, dir := policyOf("", allPacks(t)...), t.TempDir()
	fresh, problems := bundles.CompileCached(policy, cachedir.Open(dir), bundles.GateCluster)
	entries, _ := filepath.Glob(dir + "/sealed/" + "[0-9a-f]*")
	if fresh == nil || len(entries) != 1 {
		t.Fatalf("the cache holds %v, and the problems are %v", entries, problems)
	}
	written, _ := os.Stat(entries[0])
	cached, _ := bundles.CompileCached(policy, cachedir.Open(dir), bundles.GateCluster)
	if now, _ := os.Stat(entries[0]); !os.SameFile(written, now) {
		t.Fatal("the second run compiled the policy again")
	}

	var manifests [][]byte
	fixtures, _ := fs.Glob(policy, "cluster/*/*.yaml")
	for _, name := range fixtures {
		manifests = append(manifests, policy[name].Data)
	}
	random := rand.New(rand.NewPCG(5, 6))
	for range 50 {
		manifest, _ := json.Marshal(podGenerator{random, 0.2}.pod())
		manifests = append(manifests, manifest)
	}
	var objects []bundles.Object
	for _, manifest := range manifests {
		documents, _ := yamldoc.Parse(manifest)
		for _, document := range documents {
			if object, ok := document.Value.(map[string]any); ok {
				objects = append(objects, object)
			}
		}
	}
	inventory, fired := bundles.NewInventory(objects...), map[string]bool{}
	judge := func(b *bundles.Bundle, object bundles.Object) (lines []string) {
		for _, f := range b.Review(t.Context(), bundles.Review{Object: object, Inventory: inventory}).Findings {
			lines, fired[f.Rule] = append(lines, f.Rule+" "+f.Field+": "+f.Message), true
		}
		return lines
	}
	for _, object := range objects {
		if diff := cmp.Diff(judge(fresh[0], object), judge(cached[0], object)); diff != "" {
			t.Errorf("%s (-fresh +cached):\n%s", object.Ref(), diff)
		}
	}
	if rules := len(fresh[0].Rules()); len(fired) < rules*2/3 {
		t.Errorf("only %d of %d rules fired", len(fired), rules)
	}
}
