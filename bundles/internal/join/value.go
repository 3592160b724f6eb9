package join

import (
	"reflect"
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// value is what is known of a Rego value. Of the zero value, nothing is.
type value struct {
	// typeName is as [ast.ValueName] gives it, or empty.
	typeName string
	constant ast.Value
	origin   *origin
	// literal marks a list or an object that the rule writes out, which has just these fields.
	literal bool
	fields  []field
	// members follows, from a state, each way in which a collection that the rule builds gets a member.
	members func(state, yield)
	// sizeOf is set for the count of such a collection.
	sizeOf *value
	// partial lists the scans that must be complete for the value as a whole to be right.
	// Iterating over the value does not need them, since its members bring their own rows.
	partial []Scan
}

var unknown = &value{}

func constant(v ast.Value) *value { return &value{typeName: ast.ValueName(v), constant: v} }

type field struct {
	key   ast.Value
	value *value
}

// origin is the field that a value was read from: in a row's object or, for row 0, in the input.
type origin struct {
	row             int
	location, field Path
}

// row stands for the object, or the level above objects, that one way through a rule has taken from the inventory.
type row struct {
	id int
	Scan
}

// state is one way through a rule, so far. It is never changed in place.
type state struct {
	variables map[ast.Var]*value
	// open holds the rows that can still gain conditions, since nothing has yet come of them that could be observed.
	open []row
}

// These continue an analysis, once for each way in which the step before can succeed.
type (
	then      func(state)
	withValue func(state, *value)
	yield     func(s state, key, member *value)
)

// maxSteps bounds an analysis, whose ways multiply with each helper that has several definitions.
const maxSteps = 100_000

type analysis struct {
	compiler *ast.Compiler
	strict   bool
	found    Joins
	lastRow  int
	steps    int
	gaveUp   bool
}

func (a *analysis) need(scans ...Scan) {
	for _, scan := range scans {
		a.found.Scans = appendNew(a.found.Scans, scan)
	}
}

func appendNew[T any](list []T, item T) []T {
	if slices.ContainsFunc(list, func(other T) bool { return reflect.DeepEqual(other, item) }) {
		return list
	}
	return append(list, item)
}

// use notes that values are taken as a whole.
func (a *analysis) use(values ...*value) {
	for _, v := range values {
		a.need(v.partial...)
	}
}

// settle closes the rows that were opened after the given one: their objects are needed, on the conditions known so far.
func (a *analysis) settle(s state, after int) state {
	s.open = slices.DeleteFunc(slices.Clone(s.open), func(r row) bool {
		if r.id > after {
			a.need(r.Scan)
		}
		return r.id > after
	})
	return s
}

// mayFail notes a step that can raise an error. Every object that gets this far is needed, or the error could be lost.
func (a *analysis) mayFail(s state) state { return a.settle(s, 0) }

// equate continues where two values are equal. This is where a row gains a condition.
func (a *analysis) equate(s state, x, y *value, next then) {
	a.use(x, y)
	switch {
	case x.constant != nil && y.constant != nil && x.constant.Compare(y.constant) != 0:
	case x.literal && y.literal:
		inOrder(s, len(x.fields), next, func(s state, i int, next then) {
			a.children(s, y, x.fields[i].key, func(s state, _, other *value) { a.equate(s, x.fields[i].value, other, next) })
		})
	default:
		next(s.restrict(x, y).restrict(y, x))
	}
}

// restrict adds a condition, if v is a field of an open row and key is known before the rule runs.
func (s state) restrict(v, key *value) state {
	fromInput := key.origin != nil && key.origin.row == 0
	if v.origin == nil || !v.origin.location.isObject() || !fromInput && key.constant == nil {
		return s
	}
	i := slices.IndexFunc(s.open, func(r row) bool { return r.id == v.origin.row })
	if i < 0 {
		return s
	}
	condition := Condition{Column: newColumn(v.origin.location, v.origin.field, nil), Constant: key.constant}
	if fromInput {
		condition.Input = key.origin.field
	}
	s.open = slices.Clone(s.open)
	s.open[i].Conditions = appendNew(slices.Clip(s.open[i].Conditions), condition)
	return s
}

// children follows the members of a value. A key that is not nil says which one is wanted.
func (a *analysis) children(s state, v *value, key ast.Value, each yield) {
	switch o := v.origin; {
	case v.members != nil:
		variables := s.variables
		v.members(s, func(s state, key, member *value) { each(state{variables, s.open}, key, member) })
	case v.literal:
		for _, f := range v.fields {
			if key == nil || key.Compare(f.key) == 0 {
				each(s, constant(f.key), f.value)
			}
		}
	case o == nil:
		each(s, unknown, unknown)
	case o.row == 0 || o.location.isObject():
		each(s, unknown, &value{origin: &origin{o.row, o.location, o.field.child(key)}})
	default:
		// A level of the inventory is there if an object beneath it is, so the deeper row takes its place.
		s.open = slices.DeleteFunc(slices.Clone(s.open), func(r row) bool { return r.id == o.row })
		s, child := a.openRow(s, o.location.child(key))
		each(s, &value{typeName: "string"}, child)
	}
}

func (a *analysis) openRow(s state, location Path) (state, *value) {
	a.lastRow++
	s.open = append(slices.Clip(s.open), row{a.lastRow, Scan{Location: location}})
	v := &value{origin: &origin{row: a.lastRow, location: location}}
	if !location.isObject() {
		v.partial = []Scan{{Location: location}}
	}
	return s, v
}

// collection makes a value of a comprehension or of a rule with many members. It follows
// the members once, as the evaluator does whether or not anything looks at them.
func (a *analysis) collection(s state, typeName string, members func(state, yield)) *value {
	v, before := &value{typeName: typeName, members: members}, a.lastRow
	members(s, func(s state, _, _ *value) {
		for _, r := range s.open {
			if r.id > before {
				v.partial = appendNew(v.partial, r.Scan)
			}
		}
	})
	return v
}

// inOrder takes count steps, each from every state that the one before leads to.
func inOrder(s state, count int, last then, step func(s state, i int, next then)) {
	var from func(s state, i int)
	from = func(s state, i int) {
		if i == count {
			last(s)
			return
		}
		step(s, i, func(s state) { from(s, i+1) })
	}
	from(s, 0)
}
