package engine

import (
	"context"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/planned"
	"github.com/remit/remit/bundles/internal/typememo"
)

// planAfter is how many evaluations show that planning, which costs as much as compiling again, will pay.
const planAfter = 200

// PlansDisabled leaves every evaluation in the process to OPA's interpreter, also of rules that have a plan already.
var PlansDisabled atomic.Bool

// Plan readies the short cut for every rule that can take it, and returns how many
// can. A busy engine calls it in the background. It changes speed, never a result.
func (e *Engine) Plan() int {
	byPath := map[string]*Query{}
	for _, q := range e.queries {
		if path, err := q.ref.Ptr(); err == nil && q.Data == nil && (!q.strict || q.compile() == nil && !q.indexesAComprehension()) {
			byPath[path] = q
		}
	}
	modules, err := parse(e.contents, lint.Capabilities())
	if err != nil || len(byPath) == 0 {
		return 0
	}
	// Without a plan the interpreter goes on as before.
	rules, _ := planned.Compile(context.Background(), typememo.Add(modules), lint.Capabilities(), slices.Sorted(maps.Keys(byPath)))
	for path, rule := range rules {
		if q := byPath[path]; q != nil {
			q.planned.Store(rule)
		}
	}
	return len(rules)
}

// indexesAComprehension reports whether the interpreter would work out a comprehension for all keys
// at once. It can then meet a built-in's error on a value that the plan never looks at.
func (q *Query) indexesAComprehension() (found bool) {
	seen := map[*ast.Rule]bool{}
	var visit func(*ast.Rule)
	visit = func(rule *ast.Rule) {
		if seen[rule] {
			return
		}
		seen[rule] = true
		ast.WalkTerms(rule, func(t *ast.Term) bool {
			found = found || q.compiler.ComprehensionIndex(t) != nil
			return found
		})
		for branch := rule; branch != nil; branch = branch.Else {
			for dependency := range q.compiler.Graph.Dependencies(branch) {
				visit(dependency.(*ast.Rule))
			}
		}
	}
	for _, rule := range q.compiler.GetRules(q.ref) {
		visit(rule)
	}
	return found
}

// shortCut tries the rule's plan. Anything but a clean result is left to the interpreter, which starts afresh.
func (e *Engine) shortCut(ctx context.Context, c Call, input *ast.Term) (violations []Violation, ok bool) {
	if c.Tracer != nil || e.verbose || PlansDisabled.Load() {
		return nil, false
	}
	rule := c.Query.planned.Load()
	if rule == nil {
		if e.interpreted.Add(1) == planAfter {
			go e.Plan()
		}
		return nil, false
	}
	cancel := topdown.NewCancel()
	defer stopAfter(ctx, c.Budget/4, cancel)()
	value, ok := rule.Eval(ctx, input, c.Query.strict, cancel)
	if !ok || value == nil {
		return nil, ok
	}
	violations, err := readViolations(value.Value)
	return violations, err == nil
}
