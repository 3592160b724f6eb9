package bundles

import (
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/test/stockdriver"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stockClient(t *testing.T, source string) *stockdriver.Driver {
	t.Helper()
	var objects []map[string]any
	for _, f := range txtarFS(source) {
		objects = append(objects, yamlObject(t, string(f.Data)))
	}
	return must(stockdriver.New(t.Context(), objects))
}

func TestTemplatesAgreeWithTheStockDriver(t *testing.T) {
	source := ownTemplates + constraint("Registries", "defaulted", "{parameters: {}}") + constraint("Registries", "listed", "{parameters: {allowed: [bad., good.example/b]}}") +
		constraint("Limits", "limits", "{parameters: {memory: 2Gi}}") + constraint("Labels", "labels", "{parameters: {keys: [app, tier]}}") + constraint("Hosts", "hosts", "{}")
	b, stock := compileTxtar(t, source).Bundle(GateCluster), stockClient(t, source)
	g, inventory, fired := newGenerator(1), NewInventory(), map[string]int{}
	for i := range 400 {
		review := Review{Object: g.object(), Operation: g.pick("CREATE UPDATE"), Inventory: inventory}
		if review.Operation == "UPDATE" {
			review.OldObject = g.like(review.Object)
		}
		ref := review.Object.Ref()
		var got []string
		for _, f := range b.Review(t.Context(), review).Findings {
			got = append(got, f.Rule+": "+f.Message)
			fired[f.Rule]++
		}
		want := must(stock.Review(t.Context(), map[string]any{
			"object": review.Object, "oldObject": review.OldObject, "operation": review.Operation, "name": ref.Name, "kind": map[string]any{"kind": ref.Kind},
		}))
		slices.Sort(got)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("review %d of %v (-stock +remit):\n%s", i, review.Object, diff)
		}
		if i%5 == 0 {
			inventory.Put(review.Object)
			if err := stock.Put(t.Context(), ref.inventoryPath(), review.Object); err != nil {
				t.Fatal(err)
			}
		}
	}
	if len(fired) != 5 {
		t.Errorf("not every Constraint was put to the test: %v", fired)
	}
}
