package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/print"
)

// printHook hands a rule's print calls to [Call.Print].
type printHook func(place, text string)

func (hook printHook) Print(ctx print.Context, text string) error {
	hook(fmt.Sprintf("%s:%d", ctx.Location.File, ctx.Location.Row), text)
	return nil
}

// Explanation is a tracer that notes, for each body of a rule, with which
// values it fired, or else the furthest expression that it got to and why that failed.
type Explanation struct {
	sources map[string][]byte
	// scrub is applied to a value before it is cut short, since half of a secret would not be recognised.
	scrub   func(string) string
	root    attempt
	queries map[uint64]*attempt
}

// attempt is one evaluation of one body of a rule.
type attempt struct {
	rule  *ast.Rule
	query uint64
	// succeeded has the variables of the first few solutions.
	succeeded [][]string
	// failed is the furthest expression that failed, with its values and the helpers that it called.
	failed  *ast.Expr
	values  []string
	helpers []*attempt
	// called has the helpers that the present expression has called so far, and everCalled those of all expressions.
	called, everCalled []*attempt
}

const (
	maxSolutions   = 3
	maxHelperDepth = 4
	maxHelpers     = 8
	maxValueLength = 200
)

// NewExplanation returns a tracer for one evaluation.
func (e *Engine) NewExplanation(scrub func(string) string) *Explanation {
	return &Explanation{sources: e.contents.Files, scrub: scrub, queries: map[uint64]*attempt{}}
}

// Enabled implements [topdown.QueryTracer].
func (*Explanation) Enabled() bool { return true }

// Config implements [topdown.QueryTracer].
func (*Explanation) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

// TraceEvent implements [topdown.QueryTracer].
func (x *Explanation) TraceEvent(event topdown.Event) {
	if event.Op == topdown.EnterOp {
		caller := x.queries[event.ParentID]
		if caller == nil {
			caller = &x.root
		}
		// The query of a negation or a comprehension belongs to the expression around it.
		x.queries[event.QueryID] = caller
		if rule, ok := event.Node.(*ast.Rule); ok {
			x.queries[event.QueryID] = &attempt{rule: rule, query: event.QueryID}
			caller.called, caller.everCalled = append(caller.called, x.queries[event.QueryID]), append(caller.everCalled, x.queries[event.QueryID])
		}
		return
	}
	a := x.queries[event.QueryID]
	if a == nil || a.rule == nil || a.query != event.QueryID {
		return
	}
	expr, _ := event.Node.(*ast.Expr)
	switch {
	case event.Op == topdown.EvalOp:
		a.called = nil
	case event.Op == topdown.ExitOp && len(a.succeeded) < maxSolutions:
		a.succeeded = append(a.succeeded, x.valuesIn(&event, a.rule.Body, true))
	case event.Op == topdown.FailOp && expr != nil && (a.failed == nil || expr.Index > a.failed.Index):
		a.failed, a.values, a.helpers = expr, x.valuesIn(&event, ast.Body{expr}, false), a.called
	}
}

// valuesIn gives the value of each variable and reference as the author wrote it. With onlyScalars, it leaves out collections.
func (x *Explanation) valuesIn(event *topdown.Event, body ast.Body, onlyScalars bool) []string {
	values := map[string]string{}
	visitor := ast.NewGenericVisitor(func(node any) bool {
		term, ok := node.(*ast.Term)
		if !ok || term.Location == nil {
			_, isNested := node.(ast.Body)
			return isNested
		}
		value, known := resolve(event, term)
		written := strings.TrimSpace(string(term.Location.Text))
		switch {
		case !known || strings.Contains(written, "\n") || strings.HasPrefix(written, "some "):
		case value == nil && !onlyScalars:
			values[written] = "undefined"
		case value != nil && value.String() != written && (!onlyScalars || ast.IsScalar(value)):
			values[written] = clip(x.scrub(value.String()))
		}
		_, isRef := term.Value.(ast.Ref)
		return isRef
	})
	for _, expr := range body {
		if !expr.IsCall() {
			visitor.Walk(expr.NoWith())
		} else if expr.Operator().String() != ast.InternalPrint.Name {
			visitor.Walk(ast.Args(expr.Operands()))
		}
	}
	var lines []string
	for _, written := range slices.Sorted(maps.Keys(values)) {
		lines = append(lines, written+" is "+values[written])
	}
	return lines
}

// resolve gives the value of a bound variable, or of a reference into one or into the input. Nil is undefined.
func resolve(event *topdown.Event, term *ast.Term) (value ast.Value, known bool) {
	switch written := term.Value.(type) {
	case ast.Var:
		plugged := event.Plug(term)
		return plugged.Value, plugged.IsGround()
	case ast.Ref:
		current := event.Plug(written[0])
		if written.HasPrefix(ast.InputRootRef) {
			current = event.Input()
		}
		if current == nil || !current.IsGround() {
			return nil, false
		}
		for _, step := range written[1:] {
			if step = event.Plug(step); !step.IsGround() {
				return nil, false
			}
			if current = current.Get(step); current == nil {
				return nil, true
			}
		}
		return current.Value, true
	}
	return nil, false
}

func clip(text string) string {
	if runes := []rune(text); len(runes) > maxValueLength {
		return string(runes[:maxValueLength]) + "…"
	}
	return text
}

// Lines words what was noted, with each helper indented beneath the expression that called it.
// With adapted, the rule is generated Rego that only gathers the results of others, and those are described instead.
func (x *Explanation) Lines(adapted bool) []string {
	if !adapted {
		return x.describe(x.root.called, "")
	}
	var gathered []*attempt
	for _, adapter := range x.root.called {
		for _, a := range adapter.everCalled {
			if a.rule.Module != adapter.rule.Module {
				gathered = append(gathered, a)
			}
		}
	}
	return x.describe(gathered, "")
}

func (x *Explanation) describe(attempts []*attempt, indent string) (lines []string) {
	// A helper may be called many times over. The first call of each body stands for the rest.
	seen := map[*ast.Rule]bool{}
	for _, a := range attempts {
		if seen[a.rule] || indent != "" && len(seen) == maxHelpers {
			continue
		}
		seen[a.rule] = true
		name := a.rule.Head.Ref().GroundPrefix().String()
		for _, values := range a.succeeded {
			lines = append(lines, fmt.Sprintf("%s%s:%d: %s holds", indent, a.rule.Location.File, a.rule.Location.Row, name))
			lines = append(lines, indented(values, indent+"  ")...)
		}
		if len(a.succeeded) > 0 || a.failed == nil || a.failed.Location == nil {
			continue
		}
		at := a.failed.Location
		lines = append(lines, fmt.Sprintf("%s%s:%d: %s stops at: %s", indent, at.File, at.Row, name, x.line(at)))
		lines = append(lines, indented(a.values, indent+"  ")...)
		if len(indent)/2 < maxHelperDepth {
			lines = append(lines, x.describe(a.helpers, indent+"  ")...)
		}
	}
	return lines
}

func indented(lines []string, indent string) (all []string) {
	for _, line := range lines {
		all = append(all, indent+line)
	}
	return all
}

func (x *Explanation) line(at *ast.Location) string {
	if lines := strings.Split(string(x.sources[at.File]), "\n"); at.Row >= 1 && at.Row <= len(lines) {
		return clip(strings.TrimSpace(lines[at.Row-1]))
	}
	return clip(string(at.Text))
}
