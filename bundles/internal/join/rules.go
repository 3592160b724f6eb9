package join

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

var inventoryRef = ast.MustParseRef("data.inventory")

// data follows a reference into the inventory or into one rule. It gives up on any other.
func (a *analysis) data(s state, ref ast.Ref, next withValue) {
	if ref.HasPrefix(inventoryRef) && a.compiler.RuleTree.Find(inventoryRef) == nil {
		s, root := a.openRow(s, Path{})
		a.descend(s, root, ref[len(inventoryRef):], next)
		return
	}
	node, rest := a.compiler.RuleTree, ref
	for node != nil && len(node.Values) == 0 && len(rest) > 0 && (len(rest) == len(ref) || ast.IsScalar(rest[0].Value)) {
		node, rest = node.Child(rest[0].Value), rest[1:]
	}
	if node == nil || len(node.Values) == 0 || len(node.Children) > 0 {
		a.gaveUp = true
		return
	}
	a.document(s, node.Values, func(s state, v *value) { a.descend(s, v, rest, next) })
}

// keysOf returns the computed keys in a rule's name, such as host in owners[host].
func keysOf(rule *ast.Rule) []*ast.Term {
	name := rule.Head.Ref()
	return name[len(name.GroundPrefix()):]
}

// document gives the value that the definitions of one rule make together.
func (a *analysis) document(s state, rules []*ast.Rule, next withValue) {
	keys, kind := len(keysOf(rules[0])), rules[0].Head.RuleKind()
	mixed := slices.ContainsFunc(rules, func(r *ast.Rule) bool { return len(keysOf(r)) != keys || r.Head.RuleKind() != kind })
	switch {
	case mixed || keys > 1:
		a.gaveUp = true
		return
	case keys == 0 && kind == ast.SingleValue:
		a.invoke(s, rules, nil, next)
		return
	}
	typeName := "set"
	if keys == 1 {
		typeName = "object"
	}
	next(s, a.collection(s, typeName, func(from state, each yield) {
		for _, rule := range rules {
			a.definition(state{open: from.open}, rule, each)
		}
	}))
}

// definition follows the members that one definition adds to a set or an object.
func (a *analysis) definition(s state, rule *ast.Rule, each yield) {
	switch keys := keysOf(rule); {
	case len(keys) == 0:
		a.produce(s, rule.Body, []*ast.Term{rule.Head.Key}, each)
	case rule.Head.RuleKind() == ast.SingleValue:
		a.produce(s, rule.Body, []*ast.Term{keys[0], rule.Head.Value}, each)
	default:
		// A set under a key is made by many objects, so only a condition on the key holds for them all.
		a.produce(s, rule.Body, []*ast.Term{ast.ArrayTerm(keys[0], rule.Head.Key)}, func(s state, _, pair *value) {
			each(s, pair.fields[0].value, &value{typeName: "set"})
		})
	}
}

// invoke calls a function, or a rule with one value.
func (a *analysis) invoke(s state, rules []*ast.Rule, arguments []*value, next withValue) {
	type outcome struct {
		open   []row
		result *value
	}
	var outcomes []outcome
	before, conflicts := a.lastRow, mayConflict(rules)
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			if len(branch.Head.Args) != len(arguments) {
				a.gaveUp = true
				return
			}
			finish := func(s state, result *value) {
				if conflicts {
					a.use(result)
					s = a.mayFail(s)
				}
				outcomes = appendNew(outcomes, outcome{a.settle(s, before).open, result})
			}
			a.matchAll(state{open: s.open}, branch.Head.Args, arguments, func(s state) {
				a.body(s, branch.Body, func(s state) { a.term(s, branch.Head.Value, finish) })
			})
		}
	}
	for _, o := range outcomes {
		next(state{s.variables, o.open}, o.result)
	}
}

// mayConflict reports whether a function or rule could give two values at once, which is an error.
func mayConflict(rules []*ast.Rule) bool {
	rules = slices.DeleteFunc(slices.Clone(rules), func(r *ast.Rule) bool { return r.Default })
	oneWay, oneConstant := len(rules) == 1, true
	for _, rule := range rules {
		for branch := rule; branch != nil; branch = branch.Else {
			result := branch.Head.Value
			oneWay = oneWay && !iterates(branch.Body)
			oneConstant = oneConstant && ast.IsScalar(result.Value) && result.Equal(rules[0].Head.Value)
		}
	}
	return !oneWay && !oneConstant
}

// iterates reports whether a body may succeed in more than one way.
func iterates(body ast.Body) (found bool) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case *ast.SetComprehension, *ast.ArrayComprehension, *ast.ObjectComprehension:
			return true
		case ast.Ref:
			builtin := ast.BuiltinMap[node.String()]
			found = found || !node.IsGround() || builtin != nil && builtin.Relation
		}
		return found
	}).Walk(body)
	return found
}
