package compile

import (
	"errors"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/bundles/internal/rewrite"
	"github.com/remit/remit/bundles/internal/spec"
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
	origin  *gatekeeper.Origin // Set for a template's Rego, and for generated Rego.
	// generated marks Rego that the build wrote, and conftest a file of a conftest policy.
	generated, conftest bool
}

func (m *module) ofTemplate() bool { return m.origin != nil && !m.generated }

func (m *module) pkg() ast.Ref { return m.parsed.Package.Path }

func (b *build) sortedModules() []*module {
	return slices.SortedFunc(maps.Values(b.modules), func(x, y *module) int { return strings.Compare(x.name, y.name) })
}

func (b *build) parseRego() {
	var foreign []string
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if !isRego(name) {
			continue
		}
		m := &module{name: name, text: string(b.files[name]), version: ast.RegoV1, test: strings.HasSuffix(name, "_test.rego")}
		if isForeign(name, m.text) {
			foreign = append(foreign, name)
		} else if b.parse(m) && (m.test || b.checkPackage(m)) && b.resolve(m, nil) {
			b.modules[name] = m
			b.checkImports(m)
		}
	}
	b.loadConftest(foreign)
}

// resolve gives what a module calls data.KEY its place under data.remit: a package
// of the conftest policy, whose first names are given, or else a key of a data file.
func (b *build) resolve(m *module, conftestNames map[string]bool) (parses bool) {
	keys := map[string]bool{}
	note := func(ref ast.Ref) bool {
		if len(ref) > 1 && ref.HasPrefix(ast.DefaultRootRef) {
			keys[firstKey(ref)] = true
		}
		return false
	}
	note(m.pkg())
	for _, imp := range m.parsed.Imports {
		ast.WalkRefs(imp.Path, note)
	}
	for _, r := range m.parsed.Rules {
		ast.WalkRefs(r, note)
	}
	editor := rewrite.New(m.text, m.parsed)
	for key := range keys {
		from := ast.DefaultRootRef.Append(ast.StringTerm(key))
		if conftestNames[key] {
			editor.Move(from, conftestRoot.Append(from[1]))
		} else if home := b.dataNamed(key, m.name); home != nil && key != "remit" && key != "inventory" {
			editor.Move(from, home)
		}
	}
	if resolved := editor.String(); resolved != m.text {
		m.text = resolved
		return b.parse(m)
	}
	return true
}

// firstKey gives the step after data in a reference, or "" if that is no name.
func firstKey(ref ast.Ref) string {
	key, _ := ref[1].Value.(ast.String)
	return string(key)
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
			if m.conftest {
				ref, b.brokenConftest = conftestRoot, true
			}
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
	hint := "write package remit." + folder + ".NAME, or move the file"
	if m.conftest {
		hint += "; a conftest policy needs a deny, violation or warn rule"
	}
	b.refuse(positionOf(m.parsed.Package.Location), diag.CheckMetadata, hint,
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
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return !b.holdsManifests(name, spec.Cluster) })
	b.addGatekeeper(gatekeeper.Load(files, gatekeeper.Options{Excluded: b.excluded, AcceptedKeys: b.config.AcceptedKeys}))
}

// holdsManifests reports whether a file is one of a gate's YAML files, and no data file.
func (b *build) holdsManifests(name, gate string) bool {
	isData := slices.ContainsFunc(b.data, func(file *dataFile) bool { return file.name == name })
	return isYAML(name) && strings.HasPrefix(name, gate+"/") && !isData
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

// AsWritten names rules and data as their author did, not by their place in the bundle.
func AsWritten(message string) string {
	message = strings.NewReplacer(conftestRoot.String(), "data", topData.String(), "data").Replace(message)
	return templatePackage.ReplaceAllStringFunc(message, func(found string) string {
		if strings.HasSuffix(found, "lib") {
			return "data.lib"
		}
		return ""
	})
}
