package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Use is one place where a rule, or a helper on its behalf, names another rule
// or a built-in.
type Use struct {
	Rule     *ast.Rule // Nil for a built-in.
	Builtin  string
	In       *ast.Rule // The rule whose text holds the name.
	Location *ast.Location
	Trail    *Trail // From the first rule to In.
}

// reference is a name in one rule's text.
type reference struct {
	rule    *ast.Rule
	builtin string
	at      *ast.Location
}

// Uses lists all that must be present for the rules at ref to compile, nearest
// first. Unlike a [Set], it includes branches that can never run.
func (a *Analyzer) Uses(ref ast.Ref) []Use {
	var uses []Use
	queue := a.rulesAt(ref)
	trails := map[*ast.Rule]*Trail{}
	for _, rule := range queue {
		trails[rule] = nil
	}
	for ; len(queue) > 0; queue = queue[1:] {
		in := queue[0]
		for _, r := range a.referencesOf(in) {
			uses = append(uses, Use{Rule: r.rule, Builtin: r.builtin, In: in, Location: r.at, Trail: trails[in]})
			if _, seen := trails[r.rule]; r.rule != nil && !seen {
				trails[r.rule] = &Trail{trails[in], Hop{Location: r.at, Name: RuleName(r.rule)}}
				queue = append(queue, r.rule)
			}
		}
	}
	return uses
}

// RuleName returns a rule's name as its own package spells it.
func RuleName(rule *ast.Rule) string {
	return rule.Head.Ref().GroundPrefix().String()
}

// rulesAt returns the rules that ref can name, in the order of their source.
func (a *Analyzer) rulesAt(ref ast.Ref) []*ast.Rule {
	rules := a.compiler.GetRulesDynamicWithOpts(ref, ast.RulesOptions{IncludeHiddenModules: true})
	slices.SortStableFunc(rules, func(x, y *ast.Rule) int { return x.Location.Compare(y.Location) })
	return rules
}

func (a *Analyzer) referencesOf(rule *ast.Rule) []reference {
	found, ok := a.references[rule]
	if ok {
		return found
	}
	note := func(ref ast.Ref, at *ast.Location) {
		if ref.HasPrefix(ast.DefaultRootRef) {
			for _, target := range a.rulesAt(ref) {
				found = append(found, reference{rule: target, at: at})
			}
		} else if name := ref.String(); ast.BuiltinMap[name] != nil {
			found = append(found, reference{builtin: name, at: at})
		}
	}
	var visit func(node any, at *ast.Location)
	visit = func(node any, at *ast.Location) {
		ast.NewGenericVisitor(func(x any) bool {
			if expr, ok := x.(*ast.Expr); ok && x != node {
				visit(expr, firstLocation(expr.Location, at))
				return true
			}
			if ref, ok := x.(ast.Ref); ok {
				note(ref, at)
			}
			return false
		}).Walk(node)
	}
	visit(rule, rule.Location)
	a.references[rule] = found
	return found
}

func firstLocation(a, b *ast.Location) *ast.Location {
	if a != nil && a.Row > 0 {
		return a
	}
	return b
}
