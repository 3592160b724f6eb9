package policytest

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

const suiteGroup = "test.gatekeeper.sh"

// suite is a Gatekeeper Suite. One with faults is not run.
type suite struct {
	at       diag.Position
	tests    []suiteTest
	faults   []diag.Fault
	warnings []diag.Problem
}

// suiteTest pairs a template with a Constraint.
type suiteTest struct {
	at                              diag.Position
	name                            string
	template, constraint, expansion reference
	invalid, skip                   bool
	cases                           []suiteCase
}

type suiteCase struct {
	at         diag.Position
	name       string
	object     reference
	inventory  []reference
	assertions []assertion
	skip       bool
	// faults fail the case, unless it is skipped.
	faults []diag.Fault
}

// reference is a file that a suite names, and where it does so. The file is empty if the key is absent.
type reference struct {
	at        diag.Position
	key, file string
}

// node is a value in a suite's file. Reading it as the wrong type adds a fault to the suite.
type node struct {
	suite     *suite
	key       string
	value     any
	positions yamldoc.Positions
}

func parseSuites(file string, text []byte) []suite {
	docs, err := yamldoc.Parse(text)
	if err != nil {
		return []suite{{at: diag.Position{File: file}, faults: []diag.Fault{fileFault(file, err)}}}
	}
	var suites []suite
	for _, doc := range docs {
		s := suite{at: diag.Position{File: file}}
		root := node{suite: &s, value: doc.Value, positions: doc.Positions}
		kind, _ := root.get("kind").value.(string)
		version, _ := root.get("apiVersion").value.(string)
		isKind, isGroup := kind == "Suite", strings.HasPrefix(version, suiteGroup+"/")
		switch {
		case isKind && isGroup:
			root.expect("apiVersion", "kind", "metadata", "name", "skip", "tests")
			for _, test := range root.get("tests").items() {
				s.tests = append(s.tests, parseTest(test, root.get("skip").flag()))
			}
		case isGroup || isKind && (version == "" || strings.Contains(version, "gatekeeper")):
			root.fail("write apiVersion: "+suiteGroup+"/v1alpha1 and kind: Suite", "this looks like a suite, but its type is %q %q", version, kind)
		default:
			continue
		}
		suites = append(suites, s)
	}
	return suites
}

func parseTest(n node, skip bool) suiteTest {
	n.expect("name", "template", "constraint", "expansion", "invalid", "skip", "cases")
	t := suiteTest{
		at: n.position(), name: n.name("test"), invalid: n.get("invalid").flag(), skip: skip || n.get("skip").flag(),
		template: n.get("template").reference(), constraint: n.get("constraint").reference(), expansion: n.get("expansion").reference(),
	}
	for _, c := range n.get("cases").items() {
		t.cases = append(t.cases, parseCase(c))
	}
	return t
}

func parseCase(n node) suiteCase {
	n.expect("name", "object", "inventory", "assertions", "skip")
	c := suiteCase{at: n.position(), name: n.name("case"), object: n.get("object").reference(), skip: n.get("skip").flag()}
	for _, file := range n.get("inventory").items() {
		file.key = "inventory"
		c.inventory = append(c.inventory, file.reference())
	}
	for _, item := range n.get("assertions").items() {
		a, faults := parseAssertion(item)
		c.assertions, c.faults = append(c.assertions, a), append(c.faults, faults...)
	}
	if len(c.assertions) == 0 {
		c.faults = append(c.faults, diag.Fault{Position: c.at, Message: "the case has no assertions", Hint: "add assertions: [{violations: no}] for an object that must pass"})
	}
	return c
}

func (n node) get(key string) node {
	return node{n.suite, key, nested.Get(n.value, key), n.positions.At(key)}
}

func (n node) position() diag.Position {
	line, _ := n.positions.Position()
	return diag.Position{File: n.suite.at.File, Line: line}
}

func (n node) fail(hint, format string, args ...any) {
	n.suite.faults = append(n.suite.faults, diag.Fault{Position: n.position(), Message: fmt.Sprintf(format, args...), Hint: hint})
}

// expect warns of other keys. Gator ignores them, so a misspelt one weakens a test in silence.
func (n node) expect(known ...string) {
	fields, ok := n.value.(map[string]any)
	if !ok && n.value != nil {
		n.fail("its keys are "+strings.Join(known, ", "), "this must be a mapping")
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		if !slices.Contains(known, key) {
			n.suite.warnings = append(n.suite.warnings, diag.Problem{
				Position: n.get(key).position(), Check: diag.CheckCompile, Level: diag.Warning,
				Message: fmt.Sprintf("the suite's key %q is ignored", key), Hint: diag.Choices(key, known),
			})
		}
	}
}

func (n node) items() []node {
	list, ok := n.value.([]any)
	if !ok && n.value != nil {
		n.fail("start each item with a dash", "%s must be a list", n.key)
	}
	items := make([]node, 0, len(list))
	for key, at := range n.positions.Children {
		if len(items) < len(list) {
			items = append(items, node{n.suite, key, list[len(items)], at})
		}
	}
	return items
}

func (n node) flag() bool {
	set, ok := n.value.(bool)
	if !ok && n.value != nil {
		n.fail("", "%s must be true or false", n.key)
	}
	return set
}

func (n node) text() string {
	text, ok := n.value.(string)
	if !ok && n.value != nil {
		n.fail("put it in quotes", "%s must be text", n.key)
	}
	return text
}

// name gives a list item's name, or else its number.
func (n node) name(noun string) string {
	index, _ := strconv.Atoi(n.key)
	name := ""
	if value := n.get("name").value; value != nil {
		name = fmt.Sprint(value)
	}
	return cmp.Or(name, fmt.Sprint(noun, " ", index+1))
}

func (n node) reference() reference {
	r := reference{at: n.position(), key: n.key}
	if file := n.text(); file != "" {
		r.file = path.Join(path.Dir(r.at.File), file)
	}
	return r
}
