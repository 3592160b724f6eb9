package readset

import "github.com/open-policy-agent/opa/v1/ast"

// pinnedMembers evaluates the set that steps[0] names in v, if steps[1] asks only for members
// with some fixed text, as in broken[{"msg": msg, "field": "containers"}]. OPA hands that text
// to the set's rules before it runs them, so a spec[field] in them reads one field and not all.
// It returns nil for any other reference.
func (s *scope) pinnedMembers(v *Node, steps ast.Ref) *Node {
	if s.symbolic || v.Kind != pending || len(steps) < 2 {
		return nil
	}
	name, isName := steps[0].Value.(ast.String)
	pattern, isObject := steps[1].Value.(ast.Object)
	if !isName || !isObject {
		return nil
	}
	set := v.rules.Child(name)
	if set == nil || len(set.Values) == 0 || len(set.Children) > 0 {
		return nil
	}
	for _, rule := range set.Values {
		if rule.Head.RuleKind() != ast.MultiValue || !rule.Head.Ref().IsGround() {
			return nil
		}
	}
	pins := ast.NewObject()
	pattern.Foreach(func(key, value *ast.Term) {
		if isText(key) && isText(value) {
			pins.Insert(key, value)
		}
	})
	if pins.Len() == 0 {
		return nil
	}
	members, _ := s.enter(set, []*Node{s.constant(pins)})
	return members
}

// pin binds the variables that a rule's member has under the keys of pins.
func (s *scope) pin(member *ast.Term, pins *Node) {
	written, isObject := member.Value.(ast.Object)
	fixed, isKnown := pins.Value.(ast.Object)
	if !isObject || !isKnown {
		return
	}
	fixed.Foreach(func(key, text *ast.Term) {
		if part := written.Get(key); part != nil && s.unbound(part) {
			if name, ok := part.Value.(ast.Var); ok {
				s.bind(name, s.constant(text.Value))
			}
		}
	})
}

func isText(t *ast.Term) bool {
	_, ok := t.Value.(ast.String)
	return ok
}
