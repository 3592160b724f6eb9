package readset

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/planned"
)

// This is about package planned. It is here for the generator of policies.
func TestAPlanAgreesWithTheInterpreter(t *testing.T) {
	answered := 0
	for seed := range *policies {
		a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		text := a.policy()
		c, err := ast.CompileModules(map[string]string{"p.rego": text})
		if err != nil || New(c).Rule(result).Data != nil {
			continue
		}
		rules, _ := planned.Compile(t.Context(), map[string]*ast.Module{"p.rego": ast.MustParseModule(text)}, ast.CapabilitiesForThisVersion(), []string{"p/result"})
		for i := 0; i < 8 && rules["p/result"] != nil; i++ {
			input := a.document()
			value, ok := rules["p/result"].Eval(t.Context(), ast.NewTerm(ast.MustInterfaceToValue(input)), true, topdown.NewCancel())
			if !ok {
				continue
			}
			var results topdown.QueryResultSet
			if answered++; value != nil {
				results = append(results, topdown.QueryResult{"x": value})
			}
			if got, want := fmt.Sprint(results, false), evaluate(c, input, nil); got != want {
				t.Errorf("seed %d:\n%s\non %v gives %s, not %s", seed, text, ast.MustInterfaceToValue(input), got, want)
				break
			}
		}
	}
	if t.Logf("%d results compared", answered); answered < *policies {
		t.Error("too few runs gave a result")
	}
}
