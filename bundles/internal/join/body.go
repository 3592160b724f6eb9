package join

import (
	"maps"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

func (a *analysis) body(s state, body ast.Body, next then) {
	inOrder(s, len(body), next, func(s state, i int, next then) {
		expr := body[i]
		a.steps++
		a.gaveUp = a.gaveUp || a.steps > maxSteps || len(expr.With) > 0
		switch {
		case a.gaveUp:
		case expr.Negated:
			a.expr(s, expr, a.enclosed())
			next(s)
		default:
			a.expr(s, expr, next)
		}
	})
}

// enclosed ends a part of a rule, such as a negation, whose conditions do not hold outside it.
func (a *analysis) enclosed() then {
	before := a.lastRow
	return func(s state) { a.settle(s, before) }
}

func (a *analysis) expr(s state, expr *ast.Expr, next then) {
	switch terms := expr.Terms.(type) {
	case *ast.Term:
		a.term(s, terms, a.holds(next))
	case []*ast.Term:
		a.call(s, expr, next)
	case *ast.Not:
		a.body(s, terms.Body, a.enclosed())
		next(s)
	case *ast.Every:
		a.term(s, terms.Domain, func(s state, domain *value) {
			a.use(domain)
			s = a.mayFail(s)
			end := a.enclosed()
			variables := slices.DeleteFunc([]*ast.Term{terms.Key, terms.Value}, func(t *ast.Term) bool { return t == nil })
			a.matchAll(s, variables, []*value{unknown, unknown}, func(s state) { a.body(s, terms.Body, end) })
			next(s)
		})
	default:
		a.gaveUp = true
	}
}

// holds continues unless a value is false.
func (a *analysis) holds(next then) withValue {
	return func(s state, v *value) {
		a.use(v)
		if truth, isBoolean := v.constant.(ast.Boolean); !isBoolean || bool(truth) {
			next(s)
		}
	}
}

func (a *analysis) unify(s state, x, y *ast.Term, next then) {
	if s.isPattern(x) {
		x, y = y, x
	}
	a.term(s, x, func(s state, v *value) { a.match(s, y, v, next) })
}

// isPattern reports whether a term has variables that only unifying it with a value can bind.
func (s state) isPattern(t *ast.Term) bool {
	switch v := t.Value.(type) {
	case ast.Var:
		return s.variables[v] == nil
	case *ast.Array:
		return v.Until(s.isPattern)
	case ast.Object:
		return v.Until(func(_, child *ast.Term) bool { return s.isPattern(child) })
	}
	return false
}

// match unifies a term with a value.
func (a *analysis) match(s state, t *ast.Term, v *value, next then) {
	if !s.isPattern(t) {
		a.term(s, t, func(s state, other *value) { a.equate(s, v, other, next) })
		return
	}
	if name, ok := t.Value.(ast.Var); ok {
		variables := make(map[ast.Var]*value, len(s.variables)+1)
		maps.Copy(variables, s.variables)
		variables[name] = v
		next(state{variables, s.open})
		return
	}
	a.use(v)
	keys, children := a.parts(t)
	inOrder(s, len(keys), next, func(s state, i int, next then) {
		a.children(s, v, keys[i], func(s state, _, child *value) { a.match(s, children[i], child, next) })
	})
}

func (a *analysis) matchAll(s state, terms []*ast.Term, values []*value, next then) {
	inOrder(s, len(terms), next, func(s state, i int, next then) { a.match(s, terms[i], values[i], next) })
}

// parts takes apart a list or an object that is written out. It gives up on a computed key.
func (a *analysis) parts(t *ast.Term) (keys []ast.Value, children []*ast.Term) {
	switch v := t.Value.(type) {
	case *ast.Array:
		for i := range v.Len() {
			keys, children = append(keys, ast.InternedTerm(i).Value), append(children, v.Elem(i))
		}
	case ast.Object:
		v.Foreach(func(key, child *ast.Term) {
			a.gaveUp = a.gaveUp || !ast.IsScalar(key.Value)
			keys, children = append(keys, key.Value), append(children, child)
		})
	}
	return keys, children
}

func (a *analysis) term(s state, t *ast.Term, next withValue) {
	switch v := t.Value.(type) {
	case ast.Null, ast.Boolean, ast.Number, ast.String:
		next(s, constant(v))
	case ast.Var:
		a.ref(s, ast.Ref{t}, next)
	case ast.Ref:
		a.ref(s, v, next)
	case *ast.Array, ast.Object:
		keys, children := a.parts(t)
		a.terms(s, children, func(s state, values []*value) {
			a.use(values...)
			literal := &value{typeName: ast.ValueName(v), literal: true}
			for i, key := range keys {
				literal.fields = append(literal.fields, field{key, values[i]})
			}
			next(s, literal)
		})
	case ast.Set:
		a.terms(s, v.Slice(), func(s state, values []*value) {
			a.use(values...)
			next(s, &value{typeName: "set"})
		})
	case *ast.SetComprehension:
		next(s, a.comprehension(s, t, "set", v.Body, v.Term))
	case *ast.ArrayComprehension:
		next(s, a.comprehension(s, t, "array", v.Body, v.Term))
	case *ast.ObjectComprehension:
		next(s, a.comprehension(s, t, "object", v.Body, v.Key, v.Value))
	default:
		a.gaveUp = true
	}
}

func (a *analysis) terms(s state, terms []*ast.Term, next func(state, []*value)) {
	values := make([]*value, len(terms))
	inOrder(s, len(terms), func(s state) { next(s, slices.Clone(values)) }, func(s state, i int, next then) {
		a.term(s, terms[i], func(s state, v *value) {
			values[i] = v
			next(s)
		})
	})
}

// produce follows a body to its head, which is a member, or a key and its value. Two values for one key are an error.
func (a *analysis) produce(s state, body ast.Body, head []*ast.Term, each yield) {
	a.body(s, body, func(s state) {
		a.terms(s, head, func(s state, values []*value) {
			a.use(values...)
			if len(values) > 1 {
				s = a.mayFail(s)
			}
			each(s, values[0], values[len(values)-1])
		})
	})
}

func (a *analysis) comprehension(s state, t *ast.Term, typeName string, body ast.Body, head ...*ast.Term) *value {
	if index := a.compiler.ComprehensionIndex(t); index != nil {
		// The interpreter works this one out for all values of some variables at once, and meets the errors of them all.
		unbound := maps.Clone(s.variables)
		for _, key := range index.Keys {
			name, _ := key.Value.(ast.Var)
			delete(unbound, name)
		}
		a.produce(state{unbound, s.open}, body, head, func(state, *value, *value) {})
	}
	position := &value{}
	v := a.collection(s, typeName, func(from state, each yield) {
		a.produce(state{s.variables, from.open}, body, head, func(s state, key, member *value) {
			if typeName == "array" {
				key = position
			}
			each(s, key, member)
		})
	})
	// An item's position depends on all the items before it.
	position.partial = v.partial
	return v
}

func (a *analysis) ref(s state, ref ast.Ref, next withValue) {
	name, _ := ref[0].Value.(ast.Var)
	switch {
	case s.variables[name] != nil:
		a.descend(s, s.variables[name], ref[1:], next)
	case ref.HasPrefix(ast.InputRootRef):
		a.descend(s, &value{origin: &origin{}}, ref[1:], next)
	case ref.HasPrefix(ast.DefaultRootRef):
		a.data(s, ref, next)
	default:
		a.gaveUp = true
	}
}

func (a *analysis) descend(s state, v *value, steps ast.Ref, next withValue) {
	if len(steps) == 0 {
		next(s, v)
		return
	}
	var wanted ast.Value
	if ast.IsScalar(steps[0].Value) {
		wanted = steps[0].Value
	}
	a.children(s, v, wanted, func(s state, key, child *value) {
		a.match(s, steps[0], key, func(s state) { a.descend(s, child, steps[1:], next) })
	})
}
