package lint

import (
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
)

// atom is one question that a rule asks, such as whether a label equals "true".
type atom struct {
	variable int
	claim    claim
	test     test
	// topics are what it asks about besides the claim.
	topics topic
	// texts are the strings that it compares the claim with.
	texts []string
	// ofKey says that it tests each key of the claim's holder.
	ofKey bool
	// each is the holder that it goes through, if it only asks for an entry.
	each *readset.Node
	// sites has where it is first asked plainly, and where under a negation.
	sites [2]*site
}

// test is how much an atom asks of a claim.
type test uint8

const (
	exists     test = iota // It is there.
	affirms                // It is not empty, or "false".
	agrees                 // It equals another claim, or a fact of the same change.
	hasShape               // It looks like a ticket or an address.
	measures               // Something else, where either answer may be the welcome one.
	resembles              // It has some words in it.
	isAmong                // It is in a list.
	isOne                  // It is one name.
	picksEntry             // It chooses an entry of a table.
)

// topic is a set of the things that a rule can ask about.
type topic uint8

const (
	place     topic = 1 << iota // Kind, name, namespace, operation, other labels, parameters.
	content                     // What the object or the change does.
	people                      // Who opened the pull request, or pushed to it.
	teams                       // Who is in a team, or owns a file.
	approvers                   // Who has approved.
)

// operands is what a question is about.
type operands struct {
	paths []*readset.Node
	// keysOf are the collections whose keys it takes.
	keysOf []*readset.Node
	// indexes are those of the paths that serve as a key into something else.
	indexes []*readset.Node
	// conditions decide what the collections among the operands hold.
	conditions []*readset.Node
}

func operandsOf(n *readset.Node) operands {
	var o operands
	seen := map[*readset.Node]bool{nil: true}
	var visit func(n *readset.Node, isIndex bool)
	visit = func(n *readset.Node, isIndex bool) {
		if seen[n] {
			return
		}
		seen[n] = true
		switch {
		case n.Kind == readset.Path:
			if o.paths = append(o.paths, n); isIndex {
				o.indexes = append(o.indexes, n)
			}
			for step := n; step != nil; step = step.Parent() {
				if step.Index() != nil && !ranges(step) {
					visit(step.Index(), true)
				}
			}
		case n.Name == readset.CallKey && n.Args[0].Kind == readset.Path:
			o.keysOf = append(o.keysOf, n.Args[0])
		default:
			for _, arg := range n.Args {
				visit(arg, isIndex)
			}
			for _, e := range n.Entries {
				visit(e.Value, isIndex)
				if e.When.Kind != readset.Const {
					o.conditions = append(o.conditions, e.When)
				}
			}
		}
	}
	visit(n, false)
	return o
}

// searched lists the holders in which a question looks for a key.
func (o operands) searched() []*readset.Node {
	holders := slices.DeleteFunc(slices.Clone(o.paths), func(p *readset.Node) bool { return !isHolder(p) && !holdsHolders(p) })
	for _, p := range o.keysOf {
		if isHolder(p) || holdsHolders(p) {
			holders = append(holders, p)
		}
	}
	return holders
}

// holdsHolders reports whether path is the object or its metadata. Whatever takes one of them whole comes by the labels too.
func holdsHolders(path *readset.Node) bool {
	return slices.Contains([]string{"metadata", "object", "oldObject"}, path.Name) && under(path, "input", "review")
}

// describe works out what a question asks, and of which claim. sought holds the
// keys that the rule looks for when it goes through a holder.
func (r reader) describe(n *readset.Node, o operands, sought map[*readset.Node][]spelling) *atom {
	a := &atom{}
	for _, s := range r.spellings(n) {
		a.texts = append(a.texts, s.text)
	}
	var about *readset.Node
	claims := map[claim]bool{}
	for _, path := range slices.Concat(o.paths, o.keysOf) {
		c, ok := r.claimAt(path, sought)
		if !ok {
			a.topics |= topicOf(path, n.Name == readset.CallDefined)
			continue
		}
		if claims[c] = true; about == nil || c.outranks(a.claim) {
			a.claim, about = c, path
		}
	}
	for _, holder := range o.searched() {
		if c := r.inHolder(holder, r.spellings(n)); c.class > a.claim.class && n.Name != readset.CallDefined {
			a.claim, a.ofKey = c, slices.Contains(o.keysOf, holder)
			return a
		}
	}
	if about != nil {
		a.test = testOf(n, a, len(claims) > 1, slices.Contains(o.indexes, about))
		a.weighValue()
	}
	if entry := n.Args; n.Name == readset.CallDefined && entry[0].Kind == readset.Path && ranges(entry[0]) && a.claim.holder == entry[0].Parent() {
		a.each, a.claim = entry[0].Parent(), claim{}
	} else if a.claim.class == ordinary && about != nil {
		a.topics |= place
	}
	return a
}

func (r reader) claimAt(path *readset.Node, sought map[*readset.Node][]spelling) (claim, bool) {
	entry := entryOf(path)
	switch {
	case entry == nil && holdsHolders(path) && r.inHolder(path, sought[path]).class >= excuse:
		return r.inHolder(path, sought[path]), true
	case entry == nil:
		return r.inPullRequest(path)
	case entry.Index() == nil:
		return r.inHolder(entry.Parent(), []spelling{{text: entry.Name, exact: true}}), true
	}
	keys := sought[entry.Parent()]
	if !ranges(entry) {
		keys = r.spellings(entry.Index())
	}
	if len(keys) == 0 {
		keys = []spelling{{text: readset.AnyKey}}
	}
	return r.inHolder(entry.Parent(), keys), true
}

func testOf(n *readset.Node, a *atom, severalClaims, isIndex bool) test {
	switch {
	case n.Name == readset.CallSelects, isIndex && a.topics&(content|teams|approvers) != 0:
		return picksEntry
	case isIndex:
		return isAmong
	case n.Name == readset.CallDefined, n.Kind == readset.Path:
		return exists
	case a.topics&teams != 0:
		return isAmong
	case severalClaims, a.topics&(people|approvers) != 0, a.topics != 0 && len(a.texts) == 0,
		a.topics&content != 0 && a.claim.class < excuse:
		return agrees
	}
	switch n.Name {
	case ast.Equal.Name, ast.NotEqual.Name:
		return equalityTest(n)
	case ast.Member.Name:
		if slices.ContainsFunc(a.texts, saysNo) {
			return hasShape
		}
		return isAmong
	case "startswith", "endswith", "contains", "glob.match", "regex.match", "re_match", "regex.find_n",
		"regex.find_all_string_submatch_n", "strings.any_prefix_match", "strings.any_suffix_match":
		isRegexp := strings.HasPrefix(n.Name, "re")
		if !slices.ContainsFunc(a.texts, func(text string) bool { return !describesShape(text, isRegexp) }) {
			return hasShape
		}
		return resembles
	}
	return measures
}

func equalityTest(n *readset.Node) test {
	for _, arg := range n.Args {
		switch arg.Value.(type) {
		case ast.String:
			return isOne
		case ast.Number, ast.Null:
			return measures
		}
	}
	return isAmong
}

// weighValue raises a claim whose value asserts more than its key does, as in
// review-status: approved, or a pull request labelled skip-review.
func (a *atom) weighValue() {
	c := &a.claim
	if a.test <= agrees || c.class > tag {
		return
	}
	everyText := len(a.texts) > 0 && !slices.ContainsFunc(a.texts, func(text string) bool { return !approvalWords.MatchString(words(text)) })
	switch {
	case everyText:
		c.class = grant
	case anyMatches(grantWords, a.texts),
		c.ofPullRequest() && a.test != hasShape && (anyMatches(urgentWords, a.texts) || slices.ContainsFunc(a.texts, marker.MatchString)),
		!c.ofPullRequest() && a.test == isOne && namesPolicy(c.key) && anyMatches(offWords, a.texts):
		c.class = excuse
	}
}

// topicOf says what a path that is no claim tells a rule. That a fact is merely
// there tells little: a rule asks that of all that its message quotes.
func topicOf(path *readset.Node, onlyDefined bool) topic {
	steps := path.Steps()
	switch {
	case under(path, "input", "pr") && onlyDefined && !path.Varies():
		return 0
	case under(path, "input", "pr", "approvals"):
		return approvers
	case under(path, "input", "pr", "teams"), under(path, "input", "changes", readset.AnyKey, "owners"):
		return teams
	case under(path, "input", "pr"):
		return people
	case under(path, "input", "changes"), under(path, "input", "objects"):
		if onlyDefined && len(steps) <= 4 {
			return 0
		}
		return content
	case under(path, "input", "parameters"):
		return 0
	case steps[0] == "input" && len(steps) > 3 && (steps[2] == "object" || steps[2] == "oldObject") &&
		!slices.Contains([]string{"metadata", "kind", "apiVersion"}, steps[3]) && !slices.Contains(steps, "metadata"):
		return content
	case onlyDefined:
		return 0
	}
	return place
}
