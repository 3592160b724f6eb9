package readset

import (
	"context"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/topdown"
)

var policies = flag.Int("policies", 600, "how many policies TestNothingOutsideTheReadSetMatters generates")

var result = ast.MustParseRef("data.p.result")

// evaluate gives the rule's value, and says whether it or a built-in failed.
func evaluate(c *ast.Compiler, input, data any) string {
	base, _ := data.(map[string]any)
	if base == nil {
		base = map[string]any{}
	}
	ctx, store := context.Background(), inmem.NewFromObject(base)
	txn, _ := store.NewTransaction(ctx)
	var failures []topdown.Error
	results, err := topdown.NewQuery(ast.MustParseBody("x = data.p.result")).WithCompiler(c).WithStore(store).WithTransaction(txn).
		WithInput(ast.NewTerm(ast.MustInterfaceToValue(input))).WithBuiltinErrorList(&failures).Run(ctx)
	if err != nil {
		return "an error"
	}
	return fmt.Sprint(results, len(failures) > 0)
}

// project cuts a value down to what is read, as the evaluator does.
func project(value any, reads *Tree) any {
	switch v := value.(type) {
	case map[string]any:
		cut := map[string]any{}
		for key, child := range v {
			if reads.Child(key) != nil {
				cut[key] = project(child, reads.Child(key))
			}
		}
		return cut
	case []any:
		cut := make([]any, len(v))
		for i, child := range v {
			if reads := reads.Child(strconv.Itoa(i)); reads != nil {
				cut[i] = project(child, reads)
			}
		}
		return cut
	}
	return value
}

// disturb changes, adds and removes what is not read.
func (a *author) disturb(value any, reads *Tree) any {
	if reads == nil {
		return a.value(2)
	}
	switch v := value.(type) {
	case map[string]any:
		changed := maps.Clone(v)
		for _, key := range []string{"a", "b", "c", "0", "base"} {
			child, present := v[key]
			switch unread := reads.Child(key) == nil; {
			case unread && a.IntN(4) == 0:
				delete(changed, key)
			case unread || present:
				changed[key] = a.disturb(child, reads.Child(key))
			}
		}
		return changed
	case []any:
		changed := slices.Clone(v)
		for i, child := range v {
			changed[i] = a.disturb(child, reads.Child(strconv.Itoa(i)))
		}
		if reads.Child(strconv.Itoa(len(v))) == nil && a.IntN(2) == 0 {
			changed = append(changed, a.value(1))
		}
		return changed
	}
	return value
}

func TestNothingOutsideTheReadSetMatters(t *testing.T) {
	var compiled, telling int
	// In these, OPA's rule index decides whether a body that cannot succeed raises an error.
	seeds := []int{701, 1302, 1307, 1522, 3807, 4441, 4457, 6091, 6256, 7657}
	for seed := range *policies {
		seeds = append(seeds, seed)
	}
	for _, seed := range seeds {
		a := &author{Rand: rand.New(rand.NewPCG(uint64(seed), 0))}
		text := a.policy()
		c, err := ast.CompileModules(map[string]string{"p.rego": text})
		if err != nil {
			continue
		}
		compiled++
		analyzer := New(c)
		analyzer.Condition(result) // It must cope with any policy too.
		set := analyzer.Rule(result)
		outcomes, fault := a.try(c, set)
		if fault != "" {
			t.Errorf("seed %d:\n%s\nreads %v of input and %v of data, but %s", seed, text, set.Input, set.Data, fault)
		}
		if outcomes > 1 && set.Input != nil && !set.Input.Whole {
			telling++
		}
	}
	t.Logf("%d policies compiled; %d gave several results from a part of the input", compiled, telling)
	if telling < *policies/10 {
		t.Errorf("only %d of %d policies put the analysis to the test", telling, *policies)
	}
}

// try runs a policy on several inputs. It counts the distinct results, and
// describes the first that something outside the read set changes.
func (a *author) try(c *ast.Compiler, set *Set) (outcomes int, fault string) {
	seen := map[string]bool{}
	for range 8 {
		input, data := a.document(), map[string]any{"base": a.document()}
		want := evaluate(c, input, data)
		seen[want] = true
		for _, other := range [][2]any{
			{project(input, set.Input), project(data, set.Data)},
			{a.disturb(input, set.Input), a.disturb(data, set.Data)},
		} {
			if got := evaluate(c, other[0], other[1]); got != want {
				return len(seen), fmt.Sprintf("\n%v gives %s and\n%v gives %s",
					ast.MustInterfaceToValue([]any{input, data}), want, ast.MustInterfaceToValue(other[:]), got)
			}
		}
	}
	return len(seen), ""
}
