package gatekeeper

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"
	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/bundles/internal/rewrite"
	"github.com/remit/remit/internal/diag"
)

var (
	libRoot       = ast.MustParseRef("data.lib")
	inventoryRoot = ast.MustParseRef("data.inventory")
)

// Module is a template's Rego, or one of its libs, moved to its place in the bundle.
type Module struct {
	Name    string // Its path in the bundle.
	Text    string
	Version ast.RegoVersion
	Origin  Origin
}

// Origin says where in a YAML file a module's text stands.
type Origin struct {
	// Start is the text's first character, or the whole scalar unless Literal.
	Start diag.Position
	// Literal is set for a block scalar that keeps its lines.
	Literal bool
}

// Locate turns a line and column of the Rego into a place in the YAML file.
func (o Origin) Locate(line, column int) diag.Position {
	if !o.Literal || line == 0 {
		return o.Start
	}
	return diag.Position{File: o.Start.File, Line: o.Start.Line + line - 1, Column: o.Start.Column + max(column, 1) - 1}
}

func (s *Set) module(t *Template, name, text string, version ast.RegoVersion, at []string) Module {
	m := Module{Name: fmt.Sprintf("gatekeeper/%s/%s.rego", t.Kind, name), Version: version, Origin: t.origin(text, at)}
	refuse := func(loc *ast.Location, check, hint, message string) {
		position := m.Origin.Start
		if loc != nil {
			position = m.Origin.Locate(loc.Row, loc.Col)
		}
		s.Problems = append(s.Problems, diag.Problem{Position: position, Check: check, Level: diag.Error, Rule: t.Name, Message: message, Hint: hint})
	}
	parsed, err := ast.ParseModuleWithOpts(m.Name, text, ast.ParserOptions{RegoVersion: version})
	if list, ok := errors.AsType[ast.Errors](err); ok {
		for _, e := range list {
			refuse(e.Location, diag.CheckCompile, versionHint(version), e.Message)
		}
		return m
	} else if err != nil {
		refuse(nil, diag.CheckCompile, "start it with a package line", err.Error())
		return m
	}
	editor := rewrite.New(text, parsed)
	if name == "template" {
		if !slices.ContainsFunc(parsed.Rules, func(r *ast.Rule) bool { return r.Head.Ref()[0].Equal(ast.VarTerm("violation")) }) {
			refuse(parsed.Package.Location, diag.CheckCompile, `define violation[{"msg": msg}]`, "the template has no violation rule")
		}
		t.SourcePackage = parsed.Package.Path.String()
		// The package may itself lie under lib, and must not move with the libs.
		editor.SetPackage(t.Package())
	} else if path := parsed.Package.Path; !path.HasPrefix(libRoot) || len(path) == len(libRoot) {
		refuse(parsed.Package.Location, diag.CheckCompile, "name it lib.SOMETHING", "a template's lib must be in a package under lib")
	}
	editor.Move(libRoot, t.home().Append(ast.StringTerm("lib")))
	m.Text = editor.String()
	checkRefs(parsed, refuse)
	return m
}

func versionHint(version ast.RegoVersion) string {
	if version == ast.RegoV0 {
		return "this is read as Rego v0; for v1, use code: with source.version: v1"
	}
	return ""
}

// checkRefs keeps a template within its own libs and the inventory, as Gatekeeper does.
func checkRefs(m *ast.Module, refuse func(loc *ast.Location, check, hint, message string)) {
	visit := func(ref ast.Ref) bool {
		switch {
		case ref[0].Equal(ast.VarTerm("external_data")):
			refuse(ref[0].Location, diag.CheckUndecidable, "check this in CI, or sync what it looks up into the cluster and read data.inventory; "+excludeHint,
				"external_data is not supported: the verdict would depend on a provider's answer at that moment")
		case ref[0].Equal(ast.DefaultRootDocument) && !ref.HasPrefix(libRoot) && !ref.HasPrefix(inventoryRoot):
			refuse(ref[0].Location, diag.CheckCompile, "a template may read only data.lib and data.inventory", fmt.Sprintf("%v is out of a template's reach", ref))
		}
		return false
	}
	for _, imp := range m.Imports {
		ast.WalkRefs(imp.Path, visit)
	}
	for _, rule := range m.Rules {
		ast.WalkRefs(rule, visit)
	}
}

func (t *Template) origin(text string, at []string) Origin {
	node := nodeAt(t.doc.Node, slices.Concat(t.prefix, at))
	if node == nil || node.Style&yaml.LiteralStyle == 0 {
		return Origin{Start: t.position(at...)}
	}
	start := diag.Position{File: t.file, Line: node.Line + 1, Column: 1}
	// The indentation is whatever the file's line has that the text's lacks.
	for i, line := range strings.Split(text, "\n") {
		if n := node.Line + i; strings.TrimSpace(line) != "" && n < len(t.lines) {
			start.Column = max(1, len(t.lines[n])-len(line)+1)
			break
		}
	}
	return Origin{Start: start, Literal: true}
}

func nodeAt(node *yaml.Node, path []string) *yaml.Node {
	switch {
	case node == nil:
		return nil
	case node.Kind == yaml.DocumentNode && len(node.Content) > 0:
		return nodeAt(node.Content[0], path)
	case node.Kind == yaml.AliasNode:
		return nodeAt(node.Alias, path)
	case len(path) == 0:
		return node
	case node.Kind == yaml.SequenceNode:
		if i, err := strconv.Atoi(path[0]); err == nil && i < len(node.Content) {
			return nodeAt(node.Content[i], path[1:])
		}
	case node.Kind == yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			if node.Content[i].Value == path[0] {
				return nodeAt(node.Content[i+1], path[1:])
			}
		}
	}
	return nil
}
