package lint

import (
	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

// Rego has many ways to write one question. This file brings them to one form,
// in which "yes" means that there is more of something.

// formAffirms asks of a value that it is neither empty nor "false".
const formAffirms = "affirms"

var mirrored = map[string]string{"equal": "equal", "neq": "neq", "gt": "lt", "lt": "gt", "gte": "lte", "lte": "gte"}

func (c *clause) call(n *readset.Node, s site) formula {
	operator := n.Name
	switch {
	case operator == readset.CallDefined && c.around[n.Args[0]]:
		return always
	case operator == "is_string" && n.Args[0].Kind == readset.Path && entryOf(n.Args[0]) != nil:
		return always
	case mirrored[operator] == "":
		return c.ask(n, "", s)
	}
	value, constant := n.Args[0], n.Args[1]
	if value.Kind == readset.Const {
		value, constant, operator = constant, value, mirrored[operator]
	}
	switch operator {
	case "equal":
		return c.equals(n, value, constant.Value, s)
	case "neq":
		return c.not(c.equals(n, value, constant.Value, s.flipped()))
	}
	limit, ok := constant.Value.(ast.Number)
	switch {
	case !ok:
		return c.ask(n, "", s)
	case operator == "gt" || operator == "gte":
		return c.reaches(value, threshold{limit: limit, above: operator == "gt"}, s)
	}
	return c.not(c.reaches(value, threshold{limit: limit, above: operator == "lte"}, s.flipped()))
}

// equals is the comparison n, taken as "equal". constant is nil if it has none.
func (c *clause) equals(n, value *readset.Node, constant ast.Value, s site) formula {
	switch k := constant.(type) {
	case ast.Boolean:
		if k {
			return c.holds(value, s)
		}
		return c.not(c.holds(value, s.flipped()))
	case ast.Number:
		if value.Name == ast.Count.Name && value.Kind == readset.Call {
			return c.and(c.reaches(value, threshold{limit: k}, s), c.not(c.reaches(value, threshold{limit: k, above: true}, s.flipped())))
		}
	case ast.Null:
		if value.Kind == readset.Path && entryOf(value) != nil {
			return never
		}
	case ast.String:
		if k == "" || saysNo(string(k)) && c.newAtom(value).claim.class >= excuse {
			return c.not(c.filled(value, s.flipped()))
		}
	case interface{ Len() int }:
		if k.Len() == 0 {
			return c.not(c.filled(value, s.flipped()))
		}
	}
	return c.ask(c.sameAs(n), "", s)
}

// sameAs makes a == b and a != b one question.
func (c *clause) sameAs(n *readset.Node) *readset.Node {
	pair := [2]*readset.Node{n.Args[0], n.Args[1]}
	if c.equalities[pair] == nil {
		c.equalities[pair], c.equalities[[2]*readset.Node{pair[1], pair[0]}] = n, n
	}
	return c.equalities[pair]
}

// filled says that a string or a collection is not empty.
func (c *clause) filled(n *readset.Node, s site) formula {
	switch n.Kind {
	case readset.Choice:
		return c.someEntry(n, s, c.filled)
	case readset.Array, readset.Members, readset.Object:
		return c.someEntry(n, s, func(*readset.Node, site) formula { return always })
	case readset.Call:
		switch n.Name {
		case "trim_space", "trim", "lower", "upper", "sort":
			return c.filled(n.Args[0], s)
		case "concat":
			return c.filled(n.Args[1], s)
		}
		return c.ask(n, "", s)
	default:
		return c.ask(n, formAffirms, s)
	}
}

// reaches says that a number is at least a limit, or above it.
func (c *clause) reaches(number *readset.Node, t threshold, s site) formula {
	f := always
	if least, whole := t.limit.Int(); whole && number.Kind == readset.Call && number.Name == ast.Count.Name {
		if t.above {
			least++
		}
		if least < 1 {
			return always
		}
		if f = c.filled(number.Args[0], s); least == 1 {
			return f
		}
	}
	form := ">=" + string(t.limit)
	if t.above {
		form = ">" + string(t.limit)
	}
	t.holds = c.ask(number, form, s)
	for _, other := range c.thresholds[number] {
		high, low := t, other
		if order := t.limit.Compare(other.limit); order < 0 || order == 0 && other.above {
			high, low = other, t
		}
		c.possible = c.and(c.possible, c.or(c.not(high.holds), low.holds))
	}
	c.thresholds[number] = append(c.thresholds[number], t)
	return c.and(f, t.holds)
}
