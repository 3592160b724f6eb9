package lint

import (
	"github.com/remit/remit/bundles/internal/readset"
)

// trait is a set of the things among a question's operands that can make it one about a claim.
type trait uint8

const (
	hasHolder     trait = 1 << iota // Labels or annotations as a whole, or their keys.
	hasEntry                        // One label or annotation.
	hasWeightyKey                   // A string that, as a key, would be no ordinary claim.
	hasGrantText                    // A string that, as a value, would assert a permission.
	hasOffText                      // A string that, as a value, would switch something off.
)

func (t trait) has(all trait) bool { return t&all == all }

// screen finds, in one pass, the conditions that ask nothing of any claim but
// ordinary ones. Most rules stop here, which matters because the atoms and the
// diagram of a large rule can take a second to build.
//
// It errs towards letting a condition through. Whatever makes [reader.describe]
// or [atom.weighValue] raise a claim must have its counterpart here.
type screen struct {
	reader
	traits    map[*readset.Node]trait
	spellings map[spelling]trait
	// keys are those of the entries that are read by name. With computedKey, any string may be one.
	keys        map[string]bool
	computedKey bool
	// claims says that a question may be about a claim, and switches that one may be if its key names policy.
	claims, switches bool
}

// mayAskOfAClaim reports whether any atom of a condition could be about a claim that is not ordinary.
func (r reader) mayAskOfAClaim(condition *readset.Node) bool {
	s := &screen{reader: r, traits: map[*readset.Node]trait{nil: 0}, spellings: map[spelling]trait{}, keys: map[string]bool{}}
	s.visit(condition)
	if s.computedKey {
		s.claims = s.claims || s.ofSpelling(spelling{text: readset.AnyKey}).has(hasWeightyKey)
		for found := range s.spellings {
			s.keys[found.text] = true
		}
	}
	for key := range s.keys {
		s.claims = s.claims || s.switches && namesPolicy(key)
	}
	return s.claims
}

// visit returns the traits of n as an operand, and judges the questions in it.
func (s *screen) visit(n *readset.Node) trait {
	t, known := s.traits[n]
	if known {
		return t
	}
	if n.Kind == readset.Path {
		t = s.ofPath(n)
	} else {
		for _, arg := range n.Args {
			t |= s.visit(arg)
		}
	}
	for _, e := range n.Entries {
		s.visit(e.When)
		t |= s.visit(e.Value)
	}
	if n.Kind == readset.Const || n.Name == readset.CallKey && under(n.Args[0], "input", "parameters") {
		t |= s.ofStringsIn(n)
	}
	if n.Kind == readset.Call || n.Kind == readset.Path {
		s.claims = s.claims || t.has(hasHolder|hasWeightyKey) || t.has(hasEntry|hasGrantText)
		s.switches = s.switches || t.has(hasEntry|hasOffText)
	}
	s.traits[n] = t
	return t
}

func (s *screen) ofPath(path *readset.Node) (t trait) {
	switch {
	case under(path, "input", "parameters"):
		t = s.ofStringsIn(path)
	case under(path, "input", "claimed"), path.Parent() == nil && s.subject.Gate == forgeGate:
		s.claims = true
	case isHolder(path), holdsHolders(path):
		t = hasHolder
	}
	for step := path; step != nil; step = step.Parent() {
		if step.Index() != nil && !ranges(step) {
			t |= s.visit(step.Index())
		}
	}
	entry := entryOf(path)
	switch {
	case entry == nil:
		return t
	case entry.Index() == nil:
		s.keys[entry.Name] = true
		s.claims = s.claims || s.ofSpelling(spelling{text: entry.Name, exact: true}).has(hasWeightyKey)
	default:
		s.computedKey = true
		s.claims = s.claims || t.has(hasWeightyKey)
	}
	return t | hasEntry
}

func (s *screen) ofStringsIn(n *readset.Node) (t trait) {
	for _, found := range s.reader.spellings(n) {
		t |= s.ofSpelling(found)
	}
	return t
}

func (s *screen) ofSpelling(found spelling) trait {
	t, known := s.spellings[found]
	if known {
		return t
	}
	if classOfKey(found.text, s.IdentityKeys) != ordinary || grantWords.MatchString(words(found.parameter)) {
		t |= hasWeightyKey
	}
	if grantWords.MatchString(words(found.text)) {
		t |= hasGrantText
	}
	if offWords.MatchString(words(found.text)) {
		t |= hasOffText
	}
	s.spellings[found] = t
	return t
}
