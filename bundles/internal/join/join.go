// Package join finds the equality joins that a rule makes on data.inventory, so
// that an index can spare it the objects that cannot matter.
//
// [Find] follows every way through a compiled rule and its helpers. For each place
// that takes objects from the inventory it gives a [Scan], with the conditions
// that an object must meet to affect the result. The rule itself is not changed:
// on any part of the inventory that holds those objects, it gives the same
// violations and the same error as on the whole.
package join

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

// Joins is what one rule needs of the inventory.
type Joins struct {
	Scans []Scan
	// Guards are the types that built-ins must be given before an equality is
	// tested. The scans hold only while no guard has a key, in the input or in any object.
	Guards []Column
}

// Scan is one place where a rule takes objects from the inventory.
type Scan struct {
	// Location is a path below data.inventory.
	Location Path
	// An object matters only if it meets all the Conditions. With none, everything at Location matters.
	Conditions []Condition
}

// Condition says that a field of the object equals a constant or, if that is nil, a field of the input.
type Condition struct {
	Column   Column
	Input    Path
	Constant ast.Value
}

// Keys returns the index keys under which the objects that can meet the condition are filed.
func (c Condition) Keys(input ast.Value) []int {
	if c.Constant != nil {
		return []int{keyOf(c.Constant)}
	}
	return Column{Field: c.Input}.Keys(input)
}

// Column is a field of the objects at a location, or of the input if Location is nil.
type Column struct {
	Location, Field Path
	// Types is set for a guard, and holds the types that the field may have.
	Types []string
	// ID is the same for equal columns, in any bundle.
	ID string
}

func newColumn(location, field Path, types []string) Column {
	return Column{Location: location, Field: field, Types: types, ID: fmt.Sprintf("%q%q%q", location, field, types)}
}

// Misfit is the key of a document that breaks a guard.
const Misfit = 0

// Keys returns the distinct keys under which an index files a document. Equal values
// have the same key, and so do strings that differ only in case. Other values may share one too.
func (c Column) Keys(document ast.Value) (keys []int) {
	c.Field.each(document, func(v ast.Value) {
		if c.Types == nil {
			keys = append(keys, keyOf(v))
		} else if !slices.Contains(c.Types, ast.ValueName(v)) {
			keys = append(keys, Misfit)
		}
	})
	slices.Sort(keys)
	return slices.Compact(keys)
}

func keyOf(v ast.Value) int {
	if text, ok := v.(ast.String); ok {
		return ast.String(strings.ToLower(string(text))).Hash()
	}
	return v.Hash()
}

// Path is a list of keys, in which [readset.AnyKey] stands for every key.
type Path []string

// Overlaps reports whether p leads to, through or beneath a path of plain keys.
func (p Path) Overlaps(path []string) bool {
	for i := range min(len(p), len(path)) {
		if p[i] != readset.AnyKey && p[i] != path[i] {
			return false
		}
	}
	return true
}

// each visits the values at the path. Any step takes in all the items of a list.
func (p Path) each(v ast.Value, visit func(ast.Value)) {
	if len(p) == 0 {
		visit(v)
		return
	}
	switch v := v.(type) {
	case *ast.Array:
		v.Foreach(func(item *ast.Term) { p[1:].each(item.Value, visit) })
	case ast.Object:
		if p[0] == readset.AnyKey {
			v.Foreach(func(_, child *ast.Term) { p[1:].each(child.Value, visit) })
		} else if child := v.Get(ast.InternedTerm(p[0])); child != nil {
			p[1:].each(child.Value, visit)
		}
	}
}

func (p Path) child(key ast.Value) Path {
	step := readset.AnyKey
	if text, ok := key.(ast.String); ok {
		step = string(text)
	}
	return append(slices.Clip(p), step)
}

// isObject reports whether a location is that of whole objects, rather than of a level above them.
func (p Path) isObject() bool {
	return len(p) == 4 && p[0] == "cluster" || len(p) == 5 && p[0] == "namespace"
}

// Find returns the joins of the document at ref, or nil if no index can help it.
// If strict, a built-in's error is part of the result.
func Find(compiler *ast.Compiler, ref ast.Ref, strict bool) *Joins {
	a := &analysis{compiler: compiler, strict: strict}
	a.ref(state{}, ref, func(s state, result *value) {
		a.use(result)
		a.settle(s, 0)
	})
	conditional := slices.ContainsFunc(a.found.Scans, func(s Scan) bool { return len(s.Conditions) > 0 })
	if a.gaveUp || !conditional {
		return nil
	}
	return &a.found
}
