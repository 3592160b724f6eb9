package readset

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
)

// clause is one body of a rule that can succeed.
type clause struct {
	*scope
	rule  *ast.Rule // The rule that it is, or is an else of.
	value *Node
}

// define evaluates all the rules of one name.
func (s *scope) define(rules []*ast.Rule, args []*Node) (value, defined *Node) {
	// The compiler lists the rules of several files in no fixed order.
	rules = slices.Clone(rules)
	slices.SortStableFunc(rules, func(a, b *ast.Rule) int { return a.Location.Compare(b.Location) })
	head := rules[0].Head
	if head.RuleKind() == ast.MultiValue || !head.Ref().IsGround() {
		return s.defineCollection(rules, args), s.yes
	}
	return s.defineValue(rules, args)
}

// run interprets one body with its head, and returns nil if it cannot succeed.
func (s *scope) run(rule *ast.Rule, args []*Node) *scope {
	inner := s.newScope(s.frame, s.env)
	inner.at = rule.Location
	for i, parameter := range rule.Head.Args {
		if i >= len(args) || !inner.match(parameter, args[i]) {
			return nil
		}
	}
	if rule.Head.RuleKind() == ast.MultiValue && len(args) > 0 {
		inner.pin(rule.Head.Key, args[0])
	}
	for _, b := range inner.vars {
		b.name = "" // The call is the hop, not its parameters.
	}
	if !inner.body(rule.Body) {
		inner.observeIndexed(rule.Body)
		return nil
	}
	inner.at, inner.via = rule.Location, nil
	return inner
}

// observeIndexed reads what OPA's rule index consults before it starts a body.
// That matters even in a body that cannot succeed: one that is never started raises no error.
func (s *scope) observeIndexed(body ast.Body) {
	for _, expr := range body {
		operands := expr.Operands()
		if term, ok := expr.Terms.(*ast.Term); ok {
			operands = []*ast.Term{term}
		}
		extent := Shallow
		if slices.ContainsFunc(operands, func(t *ast.Term) bool { _, ok := t.Value.(*ast.Array); return ok }) {
			extent = Compared
		}
		for _, operand := range operands {
			ref, ok := operand.Value.(ast.Ref)
			if !ok || expr.Negated || len(expr.With) > 0 || !ref.IsGround() || ref.IsNested() {
				continue
			}
			if ref.HasPrefix(ast.InputRootRef) || ref.HasPrefix(ast.DefaultRootRef) && len(s.compiler.GetRules(ref)) == 0 {
				s.at, s.via = firstLocation(expr.Location, s.at), nil
				s.observe(s.term(operand), extent)
			}
		}
	}
}

// defineValue evaluates a function, or a rule with a single value.
func (s *scope) defineValue(rules []*ast.Rule, args []*Node) (value, defined *Node) {
	var clauses []clause
	var values []Entry
	var succeeded []*Node
	var fallback *Node
	for _, rule := range rules {
		if rule.Default {
			if inner := s.run(rule, args); inner != nil {
				fallback = inner.term(rule.Head.Value)
			}
			continue
		}
		earlier := s.no
		for link := rule; link != nil; link = link.Else {
			inner := s.run(link, args)
			if inner == nil {
				continue
			}
			if v := inner.term(link.Head.Value); v != nil {
				clauses = append(clauses, clause{inner, rule, v})
				values = append(values, Entry{When: s.and(s.not(earlier), inner.condition()), Value: v})
				earlier = s.or(earlier, inner.condition())
			}
		}
		succeeded = append(succeeded, earlier)
	}
	observeConflicts(clauses)
	s.at, defined = rules[0].Location, s.or(succeeded...)
	if fallback != nil {
		return s.choice(append(values, Entry{When: s.not(defined), Value: fallback})), s.yes
	}
	return s.choice(values), defined
}

// observeConflicts reads what decides whether a rule has two different values,
// which is an error.
func observeConflicts(clauses []clause) {
	for i, c := range clauses {
		if c.symbolic || !c.value.open {
			continue
		}
		if c.searches && !c.value.fixed {
			c.observe(c.value, Compared)
		}
		for j, other := range clauses {
			same := c.value == other.value && c.value.fixed
			if i != j && c.rule != other.rule && !same && !c.excludes(other.scope) {
				c.compare(c.value, other.value, Compared)
			}
		}
	}
}

// defineCollection evaluates rules that each add to a set or an object.
func (s *scope) defineCollection(rules []*ast.Rule, pins []*Node) *Node {
	kind := Object
	if rules[0].Head.Ref().IsGround() {
		kind = Members
	}
	var entries []Entry
	for _, rule := range rules {
		if inner := s.run(rule, pins); inner != nil {
			entries = append(entries, inner.contribution(rule.Head))
		}
	}
	return s.collection(kind, entries)
}

// contribution is the entry that a head such as p[a].b[c] adds to p.
func (s *scope) contribution(head *ast.Head) Entry {
	e, kind := Entry{When: s.yes}, Object
	if head.RuleKind() == ast.MultiValue {
		e.Value, kind = s.term(head.Key), Members
	} else {
		e.Value = s.term(head.Value)
		s.observe(e.Value, Compared) // Two values for one key are an error.
	}
	ref := head.Ref()
	for _, step := range slices.Backward(ref[len(ref.GroundPrefix()):]) {
		if e.Key != nil || kind == Members {
			e, kind = Entry{When: s.yes, Value: s.collection(kind, []Entry{e})}, Object
		}
		if e.Key = s.term(step); e.Key == nil {
			return Entry{}
		}
		s.observe(e.Key, Whole)
	}
	e.When = s.condition()
	return e
}
