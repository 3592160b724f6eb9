package planned

import (
	"encoding/json"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/ir"
)

// set stores a value, and makes the statement undefined if there is none.
func set(f frame, slot int, value *ast.Term) int {
	f[slot] = value
	return unless(value != nil)
}

func unless(holds bool) int {
	if holds {
		return 0
	}
	return 1
}

func (t *translator) constant(target ir.Local, value *ast.Term) statement {
	slot := t.target(target)
	return func(_ *run, f frame) int { f[slot] = value; return 0 }
}

func (t *translator) assignment(s ir.Stmt) statement {
	switch s := s.(type) {
	case *ir.MakeNullStmt:
		return t.constant(s.Target, ast.InternedNullTerm)
	case *ir.MakeNumberIntStmt:
		return t.constant(s.Target, ast.InternedTerm(int(s.Value)))
	case *ir.AssignIntStmt:
		return t.constant(s.Target, ast.InternedTerm(int(s.Value)))
	case *ir.MakeNumberRefStmt:
		return t.constant(s.Target, ast.NumberTerm(json.Number(t.strings[s.Index].Value.(ast.String))))
	case *ir.ResetLocalStmt:
		return t.constant(s.Target, nil)
	case *ir.AssignVarStmt:
		source, target := t.operand(s.Source), t.target(s.Target)
		return func(_ *run, f frame) int { f[target] = source.in(f); return 0 }
	case *ir.AssignVarOnceStmt:
		source, target := t.operand(s.Source), t.target(s.Target)
		return func(_ *run, f frame) int {
			if f[target] == nil {
				f[target] = source.in(f)
			} else if !f[target].Equal(source.in(f)) {
				panic(giveUp{})
			}
			return 0
		}
	case *ir.DotStmt:
		source, key, target := t.operand(s.Source), t.operand(s.Key), t.target(s.Target)
		return func(_ *run, f frame) int { return set(f, target, member(source.in(f), key.in(f))) }
	case *ir.LenStmt:
		source, target := t.operand(s.Source), t.target(s.Target)
		return func(_ *run, f frame) int {
			f[target] = ast.InternedTerm(source.in(f).Value.(interface{ Len() int }).Len())
			return 0
		}
	}
	return nil
}

func member(collection, key *ast.Term) *ast.Term {
	if collection == nil {
		return nil
	}
	switch items := collection.Value.(type) {
	case ast.Object:
		return items.Get(key)
	case *ast.Array:
		return items.Get(key)
	case ast.Set:
		if items.Contains(key) {
			return key
		}
	}
	return nil
}

func isA[T ast.Value](source operand) statement {
	return func(_ *run, f frame) int {
		if source.in(f) == nil {
			return 1
		}
		_, is := source.in(f).Value.(T)
		return unless(is)
	}
}

func (t *translator) test(s ir.Stmt) statement {
	switch s := s.(type) {
	case *ir.EqualStmt:
		a, b := t.operand(s.A), t.operand(s.B)
		return func(_ *run, f frame) int { return unless(a.in(f).Equal(b.in(f))) }
	case *ir.NotEqualStmt:
		a, b := t.operand(s.A), t.operand(s.B)
		return func(_ *run, f frame) int { return unless(!a.in(f).Equal(b.in(f))) }
	case *ir.IsDefinedStmt:
		source := t.slot(s.Source)
		return func(_ *run, f frame) int { return unless(f[source] != nil) }
	case *ir.IsUndefinedStmt:
		source := t.slot(s.Source)
		return func(_ *run, f frame) int { return unless(f[source] == nil) }
	case *ir.IsArrayStmt:
		return isA[*ast.Array](t.operand(s.Source))
	case *ir.IsObjectStmt:
		return isA[ast.Object](t.operand(s.Source))
	case *ir.IsSetStmt:
		return isA[ast.Set](t.operand(s.Source))
	}
	return nil
}

func (t *translator) collect(s ir.Stmt) statement {
	fresh := func(target ir.Local, empty func() *ast.Term) statement {
		slot := t.slot(target)
		t.own[slot] = t.depth
		return func(_ *run, f frame) int { f[slot] = empty(); return 0 }
	}
	switch s := s.(type) {
	case *ir.MakeArrayStmt:
		return fresh(s.Target, func() *ast.Term { return ast.ArrayTerm() })
	case *ir.MakeObjectStmt:
		return fresh(s.Target, func() *ast.Term { return ast.ObjectTerm() })
	case *ir.MakeSetStmt:
		return fresh(s.Target, func() *ast.Term { return ast.SetTerm() })
	case *ir.ArrayAppendStmt:
		value, array := t.operand(s.Value), t.collection(s.Array)
		return func(_ *run, f frame) int { f[array].Value = f[array].Value.(*ast.Array).Append(value.in(f)); return 0 }
	case *ir.SetAddStmt:
		value, members := t.operand(s.Value), t.collection(s.Set)
		return func(_ *run, f frame) int { f[members].Value.(ast.Set).Add(value.in(f)); return 0 }
	case *ir.ObjectInsertStmt:
		return t.insert(s.Object, s.Key, s.Value)
	case *ir.ObjectInsertOnceStmt:
		return t.insert(s.Object, s.Key, s.Value)
	}
	return nil
}

// insert leaves it to the interpreter what two values for one key come to.
func (t *translator) insert(into ir.Local, k, v ir.Operand) statement {
	object, key, value := t.collection(into), t.operand(k), t.operand(v)
	return func(_ *run, f frame) int {
		fields := f[object].Value.(ast.Object)
		if had := fields.Get(key.in(f)); had == nil {
			fields.Insert(key.in(f), value.in(f))
		} else if !had.Equal(value.in(f)) {
			panic(giveUp{})
		}
		return 0
	}
}
