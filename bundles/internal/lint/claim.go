package lint

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
)

// claim is something that the author of a change types: one label, one
// annotation, or one part of input.claimed.
type claim struct {
	class class
	// noun and key name it, as in: the annotation "approved-by".
	noun, key string
	// exact says that key is the whole key, and no piece or pattern.
	exact bool
	// holder is the labels, annotations or trailers that it lies in. Nil for the
	// other parts of input.claimed.
	holder *readset.Node
	// trusted is set for a record, for an accepted key, and for what the base branch holds.
	trusted bool
}

func (c claim) String() string {
	switch {
	case c.holder == nil:
		return c.noun
	case c.exact:
		return fmt.Sprintf("the %s %q", c.noun, c.key)
	}
	return fmt.Sprintf("any %s like %q", c.noun, c.key)
}

// ofPullRequest reports whether the claim lies in input.claimed.
func (c claim) ofPullRequest() bool { return c.holder == nil || c.holder.Name == "trailers" }

// outranks orders claims by how much they matter.
func (c claim) outranks(other claim) bool {
	if c.class == ordinary || other.class == ordinary || c.trusted == other.trusted {
		return c.class > other.class
	}
	return other.trusted
}

// spelling is a key that a rule looks for, or a piece of one.
type spelling struct {
	text  string
	exact bool
	// parameter is the name of the parameter that it came from, if any.
	parameter string
}

// reader finds the claims in one rule's conditions.
type reader struct {
	subject Subject
	Options
}

func under(path *readset.Node, prefix ...string) bool {
	depth := 0
	for step := path; step != nil; step = step.Parent() {
		depth++
	}
	for step, i := path, depth-1; step != nil; step, i = step.Parent(), i-1 {
		if i < len(prefix) && step.Name != prefix[i] {
			return false
		}
	}
	return depth >= len(prefix)
}

// isHolder reports whether path is an object's labels or annotations, or a pull request's trailers.
func isHolder(path *readset.Node) bool {
	if path.Kind != readset.Path || path.Parent() == nil || under(path, "input", "parameters") {
		return false
	}
	if path.Name == "trailers" {
		return slices.Equal(path.Steps(), []string{"input", "claimed", "trailers"})
	}
	parent := path.Parent().Name
	switch path.Name {
	case "labels", "annotations":
		return parent == "metadata" || parent == readset.AnyKey
	case readset.AnyKey:
		return parent == "metadata"
	}
	return false
}

// entryOf returns the label, annotation or trailer that path is or lies in.
func entryOf(path *readset.Node) *readset.Node {
	for ; path.Parent() != nil; path = path.Parent() {
		if isHolder(path.Parent()) {
			return path
		}
	}
	return nil
}

// ranges reports whether an entry stands for each one of its holder in turn.
func ranges(entry *readset.Node) bool {
	index := entry.Index()
	return index != nil && index.Name == readset.CallKey && index.Args[0] == entry.Parent()
}

// inHolder returns the weightiest claim that the keys can name.
func (r reader) inHolder(holder *readset.Node, keys []spelling) claim {
	best := claim{holder: holder}
	for _, key := range keys {
		c := claim{
			class: classOfKey(key.text, r.IdentityKeys), noun: strings.TrimSuffix(holder.Name, "s"), key: key.text, exact: key.exact, holder: holder,
			trusted: key.exact && slices.Contains(r.subject.Records, key.text),
		}
		if r.subject.Gate == clusterGate && key.exact && spec.Accepts(r.AcceptedKeys, key.text) {
			c.trusted = true
		}
		if !isHolder(holder) || holder.Name == readset.AnyKey {
			c.noun = "label or annotation"
		}
		if grantWords.MatchString(words(key.parameter)) {
			c.class = max(c.class, excuse)
		}
		if r.subject.Gate == forgeGate {
			c = atForge(c)
		}
		if best.noun == "" || c.outranks(best) {
			best = c
		}
	}
	return best
}

// atForge adjusts a claim to what it means in a pull request.
func atForge(c claim) claim {
	switch {
	case c.ofPullRequest() && words(c.key) == "signed off by":
		c.class = author // In git it certifies the origin, and approves nothing.
	case c.ofPullRequest():
		c.class = max(c.class, prose)
	case c.class < excuse:
		c.class = ordinary // An object's owner tells a forge rule whose approval to ask for.
	case under(c.holder, "input", "objects", readset.AnyKey, "before"):
		c.trusted = true
	}
	return c
}

// inPullRequest returns the claim for a path that is no trailer.
func (r reader) inPullRequest(path *readset.Node) (claim, bool) {
	steps := path.Steps()
	if r.subject.Gate != forgeGate || !under(path, "input", "claimed") && !slices.Equal(steps, []string{"input"}) {
		return claim{}, false
	}
	c := claim{class: prose, noun: spell(steps[:min(3, len(steps))])}
	switch {
	case under(path, "input", "claimed", "labels"):
		c.class = tag
	case under(path, "input", "claimed", "commit_authors"):
		c.class = author
	}
	return c, true
}

// spellings lists the strings that n is, or is made from.
func (r reader) spellings(n *readset.Node) []spelling {
	var found []spelling
	seen := map[*readset.Node]bool{nil: true}
	var visit func(n *readset.Node, exact bool)
	visit = func(n *readset.Node, exact bool) {
		if seen[n] {
			return
		}
		seen[n] = true
		switch {
		case n.Kind == readset.Const:
			ast.WalkTerms(ast.NewTerm(n.Value), func(t *ast.Term) bool {
				if text, ok := t.Value.(ast.String); ok {
					found = append(found, spelling{text: string(text), exact: exact})
				}
				return false
			})
		case n.Kind == readset.Path:
			found = append(found, r.parameter(n, exact, false)...)
		case n.Name == readset.CallKey && n.Args[0].Kind == readset.Path:
			found = append(found, r.parameter(n.Args[0], exact, true)...)
		default:
			for _, arg := range n.Args {
				visit(arg, exact && comparesWhole(n))
			}
			for _, e := range n.Entries {
				visit(e.Value, exact)
			}
		}
	}
	visit(n, true)
	return found
}

// comparesWhole reports whether a call takes its strings as they are.
func comparesWhole(call *readset.Node) bool {
	return slices.Contains([]string{ast.Equal.Name, ast.NotEqual.Name, ast.Member.Name, ast.ObjectKeys.Name}, call.Name)
}

// parameter lists the strings that a path into input.parameters holds, or only
// its keys. A parameter without a value is known by its name.
func (r reader) parameter(path *readset.Node, exact, keysOnly bool) []spelling {
	if !under(path, "input", "parameters") {
		return nil
	}
	steps := path.Steps()
	var found []spelling
	for _, parameters := range r.subject.Parameters {
		for _, text := range stringsAt(parameters, steps[2:], keysOnly) {
			found = append(found, spelling{text, exact, strings.Join(steps[2:], " ")})
		}
	}
	if len(found) == 0 && len(r.subject.Records) == 0 {
		return []spelling{{text: spell(steps)}}
	}
	return found
}

func stringsAt(value any, steps []string, keysOnly bool) []string {
	children := map[string]any{}
	switch v := value.(type) {
	case string:
		if len(steps) == 0 {
			return []string{v}
		}
	case map[string]any:
		children = v
	case []any:
		for i, item := range v {
			children[strconv.Itoa(i)] = item
		}
	}
	var found []string
	_, named := value.(map[string]any)
	for _, key := range slices.Sorted(maps.Keys(children)) {
		if len(steps) == 0 && named {
			found = append(found, key)
		}
		if len(steps) == 0 && !keysOnly || len(steps) > 0 && (steps[0] == key || steps[0] == readset.AnyKey) {
			found = append(found, stringsAt(children[key], steps[min(1, len(steps)):], keysOnly)...)
		}
	}
	return found
}
