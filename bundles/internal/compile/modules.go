package compile

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/internal/diag"
)

var (
	remitRoot = ast.MustParseRef("data.remit")
	libRoot   = packageRoot(libFolder)
)

func packageRoot(name string) ast.Ref { return remitRoot.Append(ast.StringTerm(name)) }

// module is one Rego file, or one piece of Rego from a ConstraintTemplate.
type module struct {
	name    string
	text    string
	version ast.RegoVersion
	parsed  *ast.Module
	test    bool
	origin  *gatekeeper.Origin // Set for a template's Rego.
}

func (m *module) pkg() ast.Ref { return m.parsed.Package.Path }

func (b *build) sortedModules() []*module {
	return slices.SortedFunc(maps.Values(b.modules), func(x, y *module) int { return strings.Compare(x.name, y.name) })
}

func (b *build) parseRego() {
	for name, text := range b.files {
		if !isRego(name) {
			continue
		}
		m := &module{name: name, text: string(text), version: ast.RegoV1, test: strings.HasSuffix(name, "_test.rego")}
		if b.parse(m) && (m.test || b.checkPackage(m)) {
			b.modules[name] = m
			b.checkImports(m)
		}
	}
}

var packageLine = regexp.MustCompile(`(?m)^\s*package\s+([\w.]+)`)

func (b *build) parse(m *module) bool {
	var err error
	m.parsed, err = ast.ParseModuleWithOpts(m.name, m.text, ast.ParserOptions{RegoVersion: m.version, ProcessAnnotation: m.origin == nil})
	if err == nil {
		return true
	}
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		list = ast.Errors{{Message: err.Error(), Location: &ast.Location{File: m.name, Row: 1, Col: 1}}}
	}
	for _, e := range list {
		at := positionOf(e.Location)
		at.File = m.name
		if strings.HasPrefix(strings.TrimSpace(line([]byte(m.text), at.Line)), "#") {
			b.refuse(at, diag.CheckMetadata, "METADATA is YAML: indent with spaces, and quote text that holds a colon", "METADATA cannot be read: %s", e.Message)
			continue
		}
		b.refuse(at, diag.CheckCompile, compileHint(e), "%s", describe(e))
	}
	if found := packageLine.FindStringSubmatch(m.text); found != nil && !m.test {
		if ref, err := ast.ParseRef("data." + found[1]); err == nil {
			b.broken[ref.String()] = ref
		}
	}
	return false
}

// checkPackage makes sure that a file's package belongs to its folder, since the folder is what a reviewer sees.
func (b *build) checkPackage(m *module) bool {
	folder, _, _ := strings.Cut(m.name, "/")
	root := packageRoot(folder)
	if m.pkg().HasPrefix(root) && (len(m.pkg()) > len(root) || folder == libFolder) {
		return true
	}
	b.broken[m.pkg().String()] = m.pkg()
	b.refuse(positionOf(m.parsed.Package.Location), diag.CheckMetadata, "write package remit."+folder+".NAME, or move the file",
		"%v does not belong under %s/", m.parsed.Package, folder)
	return false
}

// checkImports refuses an import so wide that the build could not tell what it brings into a bundle.
func (b *build) checkImports(m *module) {
	for _, imp := range m.parsed.Imports {
		if ref, ok := imp.Path.Value.(ast.Ref); ok && remitRoot.HasPrefix(ref) && !m.test {
			b.refuse(positionOf(imp.Location), diag.CheckCompile, "import the package that you use, such as data.remit.lib.NAME", "%v is too wide", imp)
		}
	}
}

func (b *build) loadGatekeeper() {
	files := maps.Clone(b.files)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return !isYAML(name) || !strings.Contains(name, "/") })
	b.addGatekeeper(gatekeeper.Load(files))
}

func (b *build) addGatekeeper(set *gatekeeper.Set) {
	b.gatekeeper = set
	b.add(b.gatekeeper.Problems...)
	for _, t := range b.gatekeeper.Templates {
		for _, piece := range t.Modules {
			m := &module{name: piece.Name, text: piece.Text, version: piece.Version, origin: &piece.Origin}
			if b.parse(m) {
				b.modules[m.name] = m
			}
		}
	}
}

var templatePackage = regexp.MustCompile(`data\.remit\.gatekeeper\.\w+\.(template\.|lib\b)`)

// asWritten names a template's rules as its author did, not by their place in the bundle.
func asWritten(message string) string {
	return templatePackage.ReplaceAllStringFunc(message, func(found string) string {
		if strings.HasSuffix(found, "lib") {
			return "data.lib"
		}
		return ""
	})
}
