package lint

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

// clause is one way in which a rule fires, as a formula over its atoms.
type clause struct {
	reader
	*diagram
	fires formula
	// possible rules out answers that contradict each other.
	possible formula
	atoms    []*atom

	sought     map[*readset.Node][]spelling // The keys that it looks for in each holder.
	around     map[*readset.Node]bool       // The paths that lead to a claim.
	asked      map[question]*atom
	described  map[*readset.Node]*atom
	conditions map[*readset.Node][]*readset.Node // What decides the members of the collections that a question is about.
	done       map[visit]formula
	picks      map[*readset.Node]bool
	thresholds map[*readset.Node][]threshold
	equalities map[[2]*readset.Node]*readset.Node
}

// site is the place in a rule that a condition comes from.
type site struct {
	at      *ast.Location
	negated bool
	caller  *site
	helper  string // What the caller's line uses.
	// fromTable says that the condition is about one entry of a table, which some other fact has chosen.
	fromTable bool
}

func (s site) flipped() site {
	s.negated = !s.negated
	return s
}

func (s site) chain() []readset.Hop {
	var hops []readset.Hop
	for ; s.caller != nil; s = *s.caller {
		hops = append(hops, readset.Hop{Location: s.caller.at, Name: s.helper})
	}
	slices.Reverse(hops)
	return hops
}

// question identifies an atom. form tells apart several that are about one node.
type question struct {
	node *readset.Node
	form string
	at   *ast.Location
}

type visit struct {
	node    *readset.Node
	at      *ast.Location
	negated bool
}

// threshold is an atom which says that some number is at least limit, or above it.
type threshold struct {
	holds formula
	limit ast.Number
	above bool
}

// bodies splits a rule's condition into one for each of its bodies.
func bodies(condition *readset.Node) []*readset.Node {
	parts := []*readset.Node{condition}
	if condition.Kind == readset.Or {
		parts = slices.Clone(condition.Args)
	}
	for i, part := range parts {
		if part.Kind == readset.At && part.Name != "" {
			parts[i] = part.Args[0] // The rule itself is no hop.
		}
	}
	return parts
}

// newClause returns nil if the condition has nothing to do with any claim.
func newClause(r reader, condition *readset.Node) *clause {
	c := &clause{
		reader: r, diagram: newDiagram(), possible: always, sought: map[*readset.Node][]spelling{}, around: map[*readset.Node]bool{},
		asked: map[question]*atom{}, done: map[visit]formula{}, thresholds: map[*readset.Node][]threshold{}, picks: map[*readset.Node]bool{},
		equalities: map[[2]*readset.Node]*readset.Node{}, described: map[*readset.Node]*atom{}, conditions: map[*readset.Node][]*readset.Node{},
	}
	if c.survey(condition, map[*readset.Node]bool{nil: true}); len(c.around) == 0 {
		return nil
	}
	c.fires = c.holds(condition, site{})
	return c
}

// survey fills in sought and around.
func (c *clause) survey(n *readset.Node, seen map[*readset.Node]bool) {
	if seen[n] {
		return
	}
	seen[n] = true
	if n.Kind == readset.Path && (isHolder(n) || under(n, "input", "claimed") && len(n.Steps()) == 2) {
		c.surround(n)
	}
	if n.Kind == readset.Call && n.Name != readset.CallDefined {
		for _, holder := range operandsOf(n).searched() {
			c.surround(holder)
			c.sought[holder] = append(c.sought[holder], c.spellings(n)...)
		}
	}
	for _, arg := range n.Args {
		c.survey(arg, seen)
	}
	for _, e := range n.Entries {
		c.survey(e.When, seen)
		c.survey(e.Value, seen)
	}
}

func (c *clause) surround(path *readset.Node) {
	for ; path != nil; path = path.Parent() {
		c.around[path] = true
	}
}

// holds gives the formula for "n is defined and not false".
func (c *clause) holds(n *readset.Node, s site) formula {
	key := visit{n, s.at, s.negated}
	f, ok := c.done[key]
	if !ok {
		f = c.translate(n, s)
		c.done[key] = f
	}
	return f
}

func (c *clause) translate(n *readset.Node, s site) formula {
	switch n.Kind {
	case readset.Const:
		return truth(n.Value.Compare(ast.Boolean(false)) != 0)
	case readset.At:
		if s.at = n.Location; n.Name != "" {
			caller := s
			s.caller, s.helper = &caller, n.Name
		}
		return c.holds(n.Args[0], s)
	case readset.Not:
		return c.not(c.holds(n.Args[0], s.flipped()))
	case readset.And, readset.Or:
		f, join := always, c.and
		if n.Kind == readset.Or {
			f, join = never, c.or
		}
		for _, arg := range n.Args {
			f = join(f, c.holds(arg, s))
		}
		return f
	case readset.Choice:
		return c.someEntry(n, s, c.holds)
	case readset.Call:
		return c.call(n, s)
	case readset.Path:
		if entryOf(n) == n {
			return always // It is a string, and its being there has been asked already.
		}
		return c.ask(n, "", s)
	case readset.Opaque:
		return c.ask(n, "", s)
	default:
		return always
	}
}

func truth(holds bool) formula {
	if holds {
		return always
	}
	return never
}

func (c *clause) someEntry(n *readset.Node, s site, test func(*readset.Node, site) formula) formula {
	f := never
	for _, e := range n.Entries {
		entry := s
		entry.fromTable = s.fromTable || c.picksFromTable(e.When)
		f = c.or(f, c.and(c.holds(e.When, s), test(e.Value, entry)))
	}
	return f
}

// newAtom describes a question. A helper's questions come up again at each of its callers, so the description is kept.
func (c *clause) newAtom(n *readset.Node) *atom {
	if c.described[n] == nil {
		o := operandsOf(n)
		c.described[n], c.conditions[n] = c.describe(n, o, c.sought), o.conditions
	}
	a := *c.described[n]
	return &a
}

// picksFromTable reports whether a condition holds only where a key picks an entry of a table.
// Conditions share their parts, so each is visited once.
func (c *clause) picksFromTable(condition *readset.Node) bool {
	switch condition.Kind {
	case readset.At, readset.And, readset.Or:
		picks, known := c.picks[condition]
		if !known {
			picks = slices.ContainsFunc(condition.Args, c.picksFromTable)
			c.picks[condition] = picks
		}
		return picks
	}
	return condition.Kind == readset.Call && condition.Name == readset.CallSelects
}

// ask gives the formula for a question that is taken no further apart.
func (c *clause) ask(n *readset.Node, form string, s site) formula {
	key := question{node: n, form: form}
	a := c.asked[key]
	if a == nil {
		a = c.newAtom(n)
		if form == formAffirms && a.test == exists {
			a.test = affirms
		}
		// To demand the owner that a table gives is not to favour one name.
		if s.fromTable && a.test == isOne && a.claim.class == ownership {
			a.test = isAmong
		}
		// Two searches of one list may find different members.
		if a.claim.class == ordinary && (n.Varies() || n.Kind == readset.Opaque) {
			key.at = s.at
		}
		if known := c.asked[key]; known != nil {
			a = known
		} else {
			a.variable, c.asked[key], c.atoms = len(c.atoms), a, append(c.atoms, a)
		}
	}
	if i := truth(s.negated); a.sites[i] == nil {
		a.sites[i] = &s
	}
	f := c.variable(a.variable)
	// What a collection holds may sway the answer either way.
	for _, condition := range c.conditions[n] {
		if form == "" {
			c.holds(condition, s.flipped())
			f = c.choose(c.holds(condition, s), c.not(f), f)
		}
	}
	return f
}
