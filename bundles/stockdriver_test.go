package bundles

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	templatesv1 "github.com/open-policy-agent/frameworks/constraint/pkg/apis/templates/v1"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client"
	"github.com/open-policy-agent/frameworks/constraint/pkg/client/drivers/rego"
	"github.com/open-policy-agent/frameworks/constraint/pkg/core/constraints"
	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

// everyObject is a target for the constraint framework that applies each Constraint to every review.
type everyObject struct{}

func (everyObject) GetName() string { return "admission.k8s.gatekeeper.sh" }
func (everyObject) MatchSchema() apiextensions.JSONSchemaProps {
	return apiextensions.JSONSchemaProps{Type: "object"}
}

func (everyObject) ProcessData(data any) (bool, []string, any, error) {
	o, ok := data.(Object)
	return ok, o.Ref().inventoryPath(), map[string]any(o), nil
}
func (everyObject) HandleReview(review any) (bool, any, error)          { return true, review, nil }
func (everyObject) ValidateConstraint(*unstructured.Unstructured) error { return nil }
func (everyObject) Match(any) (bool, error)                             { return true, nil }
func (everyObject) ToMatcher(*unstructured.Unstructured) (constraints.Matcher, error) {
	return everyObject{}, nil
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func stockClient(t *testing.T, source string) *client.Client {
	t.Helper()
	stock := must(client.NewClient(client.Targets(everyObject{}), client.Driver(must(rego.New())), client.EnforcementPoints("gator.gatekeeper.sh")))
	var later []Object
	for name, f := range txtarFS(source) {
		if !strings.HasSuffix(name, "/template.yaml") {
			later = append(later, yamlObject(t, string(f.Data)))
			continue
		}
		var versioned templatesv1.ConstraintTemplate
		if err := yaml.Unmarshal(f.Data, &versioned); err != nil {
			t.Fatal(err)
		}
		must(stock.AddTemplate(t.Context(), must(versioned.ToVersionless())))
	}
	for _, c := range later {
		must(stock.AddConstraint(t.Context(), &unstructured.Unstructured{Object: c}))
	}
	return stock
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
		var got, want []string
		for _, f := range b.Review(t.Context(), review).Findings {
			got = append(got, f.Rule+": "+f.Message)
			fired[f.Rule]++
		}
		for _, r := range must(stock.Review(t.Context(), map[string]any{
			"object": review.Object, "oldObject": review.OldObject, "operation": review.Operation, "name": ref.Name, "kind": map[string]any{"kind": ref.Kind},
		})).Results() {
			want = append(want, fmt.Sprintf("%s: %s", r.Constraint.GetName(), r.Msg))
		}
		slices.Sort(got)
		slices.Sort(want)
		if diff := cmp.Diff(want, got); diff != "" {
			t.Fatalf("review %d of %v (-stock +remit):\n%s", i, review.Object, diff)
		}
		if i%5 == 0 {
			inventory.Put(review.Object)
			must(stock.AddData(t.Context(), review.Object))
		}
	}
	if len(fired) != 5 {
		t.Errorf("not every Constraint was put to the test: %v", fired)
	}
}
