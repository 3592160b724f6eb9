package join

import (
	"regexp"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

func (a *analysis) call(s state, expr *ast.Expr, next then) {
	operator, operands := expr.Operator(), expr.Operands()
	if expr.IsEquality() {
		a.unify(s, operands[0], operands[1], next)
		return
	}
	arity := a.compiler.GetArity(operator)
	if arity < 0 || len(operands) < arity {
		a.gaveUp = true
		return
	}
	isTest, result := len(operands) == arity, a.holds(next)
	if !isTest {
		result = func(s state, v *value) { a.match(s, operands[arity], v, next) }
	}
	a.terms(s, operands[:arity], func(s state, arguments []*value) {
		if rules := a.compiler.GetRulesExact(operator); len(rules) > 0 {
			a.invoke(s, rules, arguments, result)
		} else if !isTest || !a.test(s, operator.String(), arguments, next) {
			a.builtin(s, operator.String(), arguments, result)
		}
	})
}

// test follows a built-in that must be true, if it is one that can give a row a condition.
func (a *analysis) test(s state, name string, arguments []*value, next then) (known bool) {
	switch {
	case name == ast.Equal.Name:
		a.equate(s, arguments[0], arguments[1], next)
	case name == ast.Member.Name:
		a.use(arguments[0])
		a.children(s, arguments[1], nil, func(s state, _, member *value) { a.equate(s, arguments[0], member, next) })
	case (name == ast.GreaterThan.Name || name == ast.NotEqual.Name) && arguments[0].sizeOf != nil && arguments[1].constant == ast.Number("0"):
		a.children(s, arguments[0].sizeOf, nil, func(s state, _, _ *value) { next(s) })
	default:
		return false
	}
	return true
}

func (a *analysis) builtin(s state, name string, arguments []*value, next withValue) {
	if name == ast.And.Name && arguments[0].typeName == "set" && arguments[1].typeName == "set" {
		next(s, a.intersection(s, arguments[0], arguments[1]))
		return
	}
	a.use(arguments...)
	if a.strict && len(s.open) > 0 && !a.cannotFail(name, arguments) {
		s = a.mayFail(s)
	}
	switch {
	case name == ast.Lower.Name:
		// The index ignores case, so the value is as good a key as the field that it came from.
		next(s, &value{typeName: "string", origin: arguments[0].origin})
	case name == ast.ObjectGet.Name && arguments[1].typeName == "string" && arguments[0].origin != nil:
		a.children(s, arguments[0], arguments[1].constant, func(s state, _, child *value) { next(s, child) })
		next(s, arguments[2])
	case name == ast.Count.Name && arguments[0].members != nil:
		next(s, &value{sizeOf: arguments[0]})
	case name == ast.Sprintf.Name || name == ast.Concat.Name:
		next(s, &value{typeName: "string"})
	default:
		next(s, unknown)
	}
}

func (a *analysis) intersection(s state, x, y *value) *value {
	return a.collection(s, "set", func(s state, each yield) {
		a.children(s, x, nil, func(s state, _, member *value) {
			a.children(s, y, nil, func(s state, _, other *value) {
				a.equate(s, member, other, func(s state) { each(s, member, member) })
			})
		})
	})
}

var (
	text   = []string{"string"}
	object = []string{"object"}
	list   = []string{"array"}
	sized  = []string{"array", "object", "set", "string"}
)

// safeOperands gives, for some built-ins, the types of the leading operands with which they raise no error.
var safeOperands = map[string][][]string{
	"equal": nil, "neq": nil, "lt": nil, "lte": nil, "gt": nil, "gte": nil, "internal.member_2": nil, "internal.member_3": nil,
	"is_array": nil, "is_boolean": nil, "is_null": nil, "is_number": nil, "is_object": nil, "is_set": nil, "is_string": nil,
	"lower": {text}, "upper": {text}, "trim_space": {text}, "trim_prefix": {text, text}, "trim_suffix": {text, text},
	"startswith": {text, text}, "endswith": {text, text}, "contains": {text, text}, "split": {text, text},
	"sprintf": {text, list}, "concat": {text, list}, "regex.match": {text, text}, "object.get": {object}, "count": {sized},
}

// cannotFail reports whether a call of a built-in raises no error, given the guards that it adds.
func (a *analysis) cannotFail(name string, arguments []*value) bool {
	operands, known := safeOperands[name]
	switch name {
	case ast.RegexMatch.Name:
		pattern, isConstant := arguments[0].constant.(ast.String)
		_, err := regexp.Compile(string(pattern))
		known = isConstant && err == nil
	case ast.Concat.Name:
		known = arguments[1].literal && !slices.ContainsFunc(arguments[1].fields, func(f field) bool { return !a.hasType(f.value, text) })
	}
	for i, types := range operands {
		known = known && a.hasType(arguments[i], types)
	}
	return known
}

// hasType reports whether a value has one of the types. For a field of the input or of an object, a guard sees to that.
func (a *analysis) hasType(v *value, types []string) bool {
	o := v.origin
	switch {
	case v.typeName != "" || o == nil:
		return slices.Contains(types, v.typeName)
	case o.row != 0 && !o.location.isObject():
		return false
	}
	a.found.Guards = appendNew(a.found.Guards, newColumn(o.location, o.field, types))
	return true
}
