package readset

import (
	"context"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/bounded"
)

// foldable holds the built-ins that are run on constants: those that build keys
// and those that test them. All are pure and cheap.
var foldable = func() map[string]bool {
	names := map[string]bool{}
	for name := range strings.FieldsSeq(`
		equal neq gt gte lt lte internal.member_2 count and or minus sort
		concat sprintf lower upper split replace substring format_int
		trim trim_left trim_right trim_prefix trim_suffix trim_space
		startswith endswith contains regex.match re_match glob.match
		strings.any_prefix_match strings.any_suffix_match
		is_array is_boolean is_null is_number is_object is_set is_string
		to_number units.parse units.parse_bytes
		array.concat object.keys object.union internal.template_string`) {
		names[name] = true
	}
	return names
}()

// apply gives the result of a built-in whose arguments have been read. It takes
// their alternatives one by one where that can tell more.
func (s *scope) apply(name string, args ...*Node) *Node {
	constant := foldable[name] && allConstant(args)
	if !constant && !s.symbolic {
		return s.opaque
	}
	split, combinations := -1, 1
	for i, arg := range args {
		if arg.Kind == Choice && (constant || s.conditional(arg)) {
			split, combinations = i, min(combinations*len(arg.Entries), maxCombinations+1)
		}
	}
	if split >= 0 && combinations <= maxCombinations {
		results := slices.Clone(args[split].Entries)
		for i, alt := range results {
			one := slices.Clone(args)
			one[split] = alt.Value
			results[i].Value = s.apply(name, one...)
		}
		return s.choice(results)
	}
	if constant && split < 0 {
		if v := fold(name, args); v != nil {
			return s.constant(v)
		}
	}
	return s.derived(name, args...)
}

func (s *scope) conditional(choice *Node) bool {
	return slices.ContainsFunc(choice.Entries, func(e Entry) bool { return e.When != s.yes })
}

// fold runs a built-in, and returns nil if it fails or its result is large.
func fold(name string, args []*Node) ast.Value {
	operands := make([]*ast.Term, len(args))
	for i, arg := range args {
		operands[i] = ast.NewTerm(arg.Value)
	}
	var result ast.Value
	ctx := topdown.BuiltinContext{Context: bounded.Context(context.Background()), Metrics: metrics.NoOp()}
	err := topdown.GetBuiltin(name)(ctx, operands, func(t *ast.Term) error {
		result = t.Value
		return nil
	})
	if err != nil || result == nil || len(result.String()) > maxConstantSize {
		return nil
	}
	return result
}
