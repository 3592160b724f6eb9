package policy

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"math/big"
	"math/rand/v2"
	"strings"
	"testing"

	opa "github.com/open-policy-agent/opa/v1/rego"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/remit/remit/rego"
)

// regoNanos returns remit.lib.quantity's nanos, with "" for undefined.
func regoNanos(t *testing.T) func(quantity any) string {
	t.Helper()
	const file = "lib/quantity/quantity.rego"
	module, err := fs.ReadFile(rego.Policy, file)
	if err != nil {
		t.Fatal(err)
	}
	query, err := opa.New(opa.Module(file, string(module)), opa.StrictBuiltinErrors(true),
		opa.Query("n := data.remit.lib.quantity.nanos(input.q)")).PrepareForEval(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return func(quantity any) string {
		results, err := query.Eval(t.Context(), opa.EvalInput(map[string]any{"q": quantity}))
		if err != nil {
			t.Fatalf("nanos(%#v): %v", quantity, err)
		}
		if len(results) == 0 {
			return ""
		}
		return fmt.Sprint(results[0].Bindings["n"])
	}
}

// kubernetesNanos reads a JSON value as the API server does, with "" for a refusal.
func kubernetesNanos(t *testing.T, quantity any) string {
	t.Helper()
	text, err := json.Marshal(quantity)
	if err != nil {
		t.Fatal(err)
	}
	var parsed resource.Quantity
	if parsed.UnmarshalJSON(text) != nil { // Calls resource.ParseQuantity.
		return ""
	}
	value, ok := new(big.Rat).SetString(parsed.AsDec().String())
	if !ok {
		t.Fatalf("cannot read %s", parsed.AsDec())
	}
	return value.Mul(value, big.NewRat(1e9, 1)).RatString()
}

func randomQuantity(r *rand.Rand) string {
	pick := func(choices ...string) string { return choices[r.IntN(len(choices))] }
	digits := func(least int) string {
		var b strings.Builder
		for range least + r.IntN(1+r.IntN(24)) {
			b.WriteByte("0001234567899"[r.IntN(13)])
		}
		return b.String()
	}
	number := pick(digits(1), digits(1)+"."+digits(0), "."+digits(1))
	suffix := pick(
		pick("Ki", "Mi", "Gi", "Ti", "Pi", "Ei"),
		pick("", "n", "u", "m", "k", "M", "G", "T", "P", "E"),
		pick("e", "E")+pick("", "+", "-")+pick("", "0")+fmt.Sprint(r.IntN(100)),
		pick("K", "ki", "GB", "GiB", " Gi", "i", "e", "e+", "ee1", "e1.5", "e1Gi", "Gi1", "M-1", "..1", "_0", "µ", "Gi "),
	)
	return pick("", "", "", "+", "-", " ", "--") + number + suffix
}

func TestQuantityAgreesWithKubernetes(t *testing.T) {
	quantities := []any{
		"0", "-0", "0.1Gi", "107374182400m", "1e9", "1E", "1E3", "1Ei", "8Ei", "-9Ei", "1.", "1099511627776.000000001",
		"", "1GB", "١", 0, 5, int64(1099511627777), 0.5, 1e9, 1e21, 1e-7, json.Number("1.5E3"), true,
	}
	r := rand.New(rand.NewPCG(1, 2))
	for range 3000 {
		quantities = append(quantities, randomQuantity(r))
	}
	nanos, accepted := regoNanos(t), 0
	for _, quantity := range quantities {
		got, want := nanos(quantity), kubernetesNanos(t, quantity)
		if got != want {
			t.Errorf("nanos(%#v) = %q, Kubernetes gives %q", quantity, got, want)
		}
		if want != "" {
			accepted++
		}
	}
	if accepted < len(quantities)/2 {
		t.Errorf("only %d of %d inputs were quantities, too few to compare values", accepted, len(quantities))
	}
}

// Kubernetes takes these. The helper does not, so a rule reports them.
func TestQuantityIsStricterAtTheEdges(t *testing.T) {
	nanos := regoNanos(t)
	for _, quantity := range []string{"Gi", "+", ".", "1e100", strings.Repeat("9", 101)} {
		if got, theirs := nanos(quantity), kubernetesNanos(t, quantity); got != "" || theirs == "" {
			t.Errorf("nanos(%q) = %q, Kubernetes gives %q", quantity, got, theirs)
		}
	}
}
