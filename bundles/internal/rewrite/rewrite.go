// Package rewrite moves Rego modules to other packages and drops rules from them.
//
// It edits the text rather than printing the syntax tree again, and never
// changes the number of a line. So a position in a bundle, such as that of an
// evaluation error, is the position in the author's file.
package rewrite

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
)

// Editor collects changes to one module's text.
type Editor struct {
	text   string
	module *ast.Module
	edits  []edit
	placed bool // The package has been set.
}

type edit struct {
	start, end int
	text       string
}

// New starts on a module and the text that it was parsed from.
func New(text string, module *ast.Module) *Editor { return &Editor{text: text, module: module} }

var packageClause = regexp.MustCompile(`^package\s+[^\s#;]+`)

// SetPackage replaces the module's package. The first call wins.
func (e *Editor) SetPackage(path ast.Ref) {
	if e.placed {
		return
	}
	e.placed = true
	e.replaceAt(e.module.Package.Location.Offset, packageClause, (&ast.Package{Path: path}).String())
}

// Move makes the module's package and its references under from lie under to instead.
func (e *Editor) Move(from, to ast.Ref) {
	if path := e.module.Package.Path; path.HasPrefix(from) {
		e.SetPackage(to.Concat(path[len(from):]))
	}
	spelling := spellings(from)
	for _, imp := range e.module.Imports {
		ref, ok := imp.Path.Value.(ast.Ref)
		if !ok || !ref.HasPrefix(from) {
			continue
		}
		text := to.String()
		if len(ref) == len(from) && imp.Alias == "" {
			text += " as " + string(imp.Name())
		}
		e.replaceAt(imp.Path.Location.Offset, spelling, text)
	}
	for _, rule := range e.module.Rules {
		ast.WalkRefs(rule, func(ref ast.Ref) bool {
			if ref.HasPrefix(from) && ref[0].Location != nil {
				e.replaceAt(ref[0].Location.Offset, spelling, to.String())
			}
			return false
		})
	}
}

// spellings matches a constant reference written with dots, brackets or both.
func spellings(ref ast.Ref) *regexp.Regexp {
	pattern := "^data"
	for _, part := range ref[1:] {
		name := regexp.QuoteMeta(strings.Trim(part.String(), `"`))
		pattern += fmt.Sprintf("(?:\\.%s\\b|\\[\\s*[\"`]%s[\"`]\\s*\\])", name, name)
	}
	return regexp.MustCompile(pattern)
}

// Drop blanks out the rules that keep rejects, with the comments above them.
func (e *Editor) Drop(keep func(*ast.Rule) bool) {
	lines := strings.SplitAfter(e.text, "\n")
	starts := make([]int, len(lines)+1)
	for i, line := range lines {
		starts[i+1] = starts[i] + len(line)
	}
	for _, rule := range e.module.Rules {
		if keep(rule) {
			continue
		}
		start, end := span(rule)
		row := rule.Location.Row - 1
		if strings.TrimSpace(e.text[starts[row]:start]) == "" {
			for row > 0 && isCommentOrBlank(lines[row-1]) {
				row--
			}
			start = starts[row]
		}
		e.edits = append(e.edits, edit{start, end, ""})
	}
}

func isCommentOrBlank(line string) bool {
	line = strings.TrimSpace(line)
	// A line that ends a raw string can start with # without being a comment.
	return line == "" || strings.HasPrefix(line, "#") && strings.Count(line, "`")%2 == 0
}

// span covers a rule and its else branches.
func span(rule *ast.Rule) (start, end int) {
	start = rule.Location.Offset
	for r := rule; r != nil; r = r.Else {
		end = max(end, r.Location.Offset+len(r.Location.Text))
	}
	return start, end
}

func (e *Editor) replaceAt(offset int, pattern *regexp.Regexp, text string) {
	if found := pattern.FindString(e.text[offset:]); found != "" {
		e.edits = append(e.edits, edit{offset, offset + len(found), text})
	}
}

// String returns the edited text.
func (e *Editor) String() string {
	slices.SortFunc(e.edits, func(a, b edit) int { return cmp.Or(cmp.Compare(a.start, b.start), cmp.Compare(b.end, a.end)) })
	var out strings.Builder
	done := 0
	for _, ed := range e.edits {
		if ed.end <= done {
			continue // Inside a dropped rule, or the same reference met twice.
		}
		ed.start = max(ed.start, done)
		out.WriteString(e.text[done:ed.start])
		out.WriteString(ed.text)
		out.WriteString(strings.Repeat("\n", strings.Count(e.text[ed.start:ed.end], "\n")))
		done = ed.end
	}
	out.WriteString(e.text[done:])
	return out.String()
}
