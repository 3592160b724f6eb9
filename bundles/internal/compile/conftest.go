package compile

import (
	"cmp"
	"fmt"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// Rego under cluster/ whose package is not under remit is a conftest policy. Its packages move beneath
// conftestRoot, and a generated package beneath adapterRoot gives each one's results as a violation set.
var (
	conftestRoot = ast.MustParseRef("data.remit.conftest.policy")
	adapterRoot  = ast.MustParseRef("data.remit.conftest.rule")
	// resultName matches the rules that conftest queries.
	resultName = regexp.MustCompile(`^(deny|violation|warn)((?:_[a-zA-Z0-9]+)*)$`)
)

func ruleName(r *ast.Rule) string { return r.Head.Ref()[0].String() }

// namespace is what conftest calls the module's package, before it is moved.
func (m *module) namespace() string { return strings.TrimPrefix(m.pkg().String(), "data.") }

// isForeign reports whether a file under cluster/ names a package outside remit.
func isForeign(name, text string) bool {
	found := packageLine.FindStringSubmatch(text)
	return strings.HasPrefix(name, spec.Cluster+"/") && found != nil && !strings.HasPrefix(found[1]+".", "remit.")
}

// versionOf tries Rego v1 and then v0. If neither fits, it picks the one that gets further, whose errors are the real ones.
func versionOf(name, text string) ast.RegoVersion {
	firstError := func(version ast.RegoVersion) (row int, failed bool) {
		m, err := ast.ParseModuleWithOpts(name, text, ast.ParserOptions{RegoVersion: version})
		if list, ok := err.(ast.Errors); ok { //nolint:errorlint // The parser does not wrap it.
			return positionOf(list[0].Location).Line, true
		}
		// To v0, "x := 1 if { … }" is two rules, of which the second is called if.
		return 0, err != nil || slices.ContainsFunc(m.Rules, func(r *ast.Rule) bool { return ruleName(r) == "if" })
	}
	rowV1, failedV1 := firstError(ast.RegoV1)
	if !failedV1 {
		return ast.RegoV1
	}
	if rowV0, failedV0 := firstError(ast.RegoV0); !failedV0 || rowV0 > rowV1 {
		return ast.RegoV0
	}
	return ast.RegoV1
}

var (
	definesViolation = regexp.MustCompile(`(?m)^\s*violation\b`)
	parsesConfig     = regexp.MustCompile(`\bparse_(?:config|config_file|combined_config_files)\(`)
)

// loadConftest takes in the Rego files that [isForeign] picked.
func (b *build) loadConftest(names []string) {
	var modules []*module
	for _, name := range b.withoutTemplateSources(names) {
		m := &module{name: name, text: string(b.files[name]), test: strings.HasSuffix(name, "_test.rego"), conftest: true}
		if m.test && parsesConfig.MatchString(m.text) {
			b.notice(diag.Position{File: name}, "run it with conftest verify", "skipped: these tests use conftest's own built-ins")
		} else if m.version = versionOf(name, m.text); b.parse(m) {
			modules = append(modules, m)
		}
	}
	packages := map[string][]*module{}
	for _, m := range modules {
		if !m.test {
			packages[m.namespace()] = append(packages[m.namespace()], m)
		}
	}
	if !slices.ContainsFunc(modules, func(m *module) bool { return !m.test && slices.ContainsFunc(m.parsed.Rules, isResult) }) {
		b.passOver(modules)
		packages, modules = nil, nil
	}
	b.addConftestRules(packages)
	own := map[string]bool{}
	for _, m := range modules {
		own[firstKey(m.pkg())] = true
		if m.pkg().HasPrefix(inventoryRoot) {
			b.warn(positionOf(m.parsed.Package.Location), diag.CheckCompile, "to let the rules see the other objects, list this file under exclude in remit.yaml",
				"this package takes the place of the inventory for the conftest rules, also in a cluster")
		}
	}
	for _, m := range modules {
		if b.resolve(m, own) {
			b.modules[m.name] = m
		}
	}
}

func isResult(r *ast.Rule) bool { return resultName.MatchString(ruleName(r)) }

// withoutTemplateSources leaves out the Rego that ConstraintTemplates were generated from, and its tests.
func (b *build) withoutTemplateSources(names []string) []string {
	packageOf := func(name string) string { return string(packageLine.FindSubmatch(b.files[name])[1]) }
	sources := map[[2]string]bool{}
	for _, name := range names {
		for _, t := range b.gatekeeper.Templates {
			sameFolder := path.Dir(t.Position.File) == path.Dir(name)
			if definesViolation.Match(b.files[name]) && (sameFolder || t.SourcePackage == "data."+packageOf(name)) {
				sources[[2]string{path.Dir(name), packageOf(name)}] = true
			}
		}
	}
	return slices.DeleteFunc(names, func(name string) bool {
		isSource := sources[[2]string{path.Dir(name), strings.TrimSuffix(packageOf(name), "_test")}]
		if isSource {
			b.notice(diag.Position{File: name}, "the Rego inside the template is what runs", "skipped: the source of a ConstraintTemplate")
		}
		return isSource
	})
}

// passOver deals with foreign Rego in which conftest would find nothing to query.
func (b *build) passOver(modules []*module) {
	isTestOfOurs := func(m *module) bool {
		return m.test && !slices.ContainsFunc(modules, func(other *module) bool { return !other.test && other.pkg().Equal(m.pkg()) })
	}
	for _, m := range modules {
		switch {
		case isTestOfOurs(m):
			if m.conftest = false; b.resolve(m, nil) {
				b.modules[m.name] = m
			}
		case len(b.gatekeeper.Templates) > 0:
			b.notice(diag.Position{File: m.name}, "a template uses only the libs inside it", "skipped: no rule uses this Rego")
		case !m.test && !b.brokenConftest:
			b.checkPackage(m)
		}
	}
}

func (b *build) addConftestRules(packages map[string][]*module) {
	settings, before := b.config.Conftest, len(b.rules)
	namespaces := slices.Sorted(maps.Keys(packages))
	kinds, faults := parseKinds(settings.Kinds, "conftest", "kinds")
	for i, pattern := range settings.Namespaces {
		if !b.brokenConftest && !slices.ContainsFunc(namespaces, func(name string) bool { return spec.Glob(pattern, name) }) {
			faults = append(faults, config.Fault{
				Path: []string{"conftest", "namespaces", strconv.Itoa(i)}, Message: fmt.Sprintf("no conftest policy has the package %s", pattern), Hint: diag.Choices(pattern, namespaces),
			})
		}
	}
	for _, f := range faults {
		b.add(b.config.Problem(f))
	}
	if len(kinds) == 0 {
		kinds = []spec.Kind{{Group: "*", Kind: "*"}}
	}
	for _, namespace := range namespaces {
		if len(settings.Namespaces) == 0 || slices.ContainsFunc(settings.Namespaces, func(pattern string) bool { return spec.Glob(pattern, namespace) }) {
			b.addConftestRule(namespace, spec.Deny, packages[namespace], kinds)
			b.addConftestRule(namespace+".warn", spec.Warn, packages[namespace], kinds)
		}
	}
	if len(b.rules) > before && len(settings.Kinds) == 0 {
		b.notice(b.rules[before].position, "before an agent enforces them, list the kinds that they are about under conftest.kinds in remit.yaml",
			"the conftest rules judge objects of every kind, which in a cluster includes Events and Leases")
	}
}

// The key review is taken out, or an object that has one would make a
// library that also runs under Gatekeeper judge its content instead.
const adapterHead = `# Generated. It gives the results of a conftest package as violations.
%v

_object := object.remove(input.review.object, ["review"]) if is_object(input.review.object)
`

const adapterBody = `
violation contains found if {
	subject := _object%s
	found := %v[_] with input as subject
	found != ""
}
`

const adapterException = "\n\texcepted := [name | name := %v.exception[_][_]] with input as subject\n\tnot %q in excepted"

// addConftestRule makes one rule of a package's deny and violation results, or of its warn results.
func (b *build) addConftestRule(id, enforcement string, modules []*module, kinds []spec.Kind) {
	pkg := conftestRoot.Concat(modules[0].pkg()[1:])
	results, hasExceptions := map[string]*ast.Rule{}, false
	var first *ast.Rule
	for _, m := range modules {
		for _, r := range m.parsed.Rules {
			hasExceptions = hasExceptions || ruleName(r) == "exception"
			if isResult(r) && strings.HasPrefix(ruleName(r), "warn") == (enforcement == spec.Warn) && b.givesMessages(r) {
				results[ruleName(r)], first = r, cmp.Or(first, r)
			}
		}
	}
	if first == nil {
		return
	}
	r := &rule{gate: spec.Cluster, pkg: adapterRoot.Append(ast.StringTerm(id)), position: positionOf(first.Location), validate: acceptNoParameters}
	text := fmt.Sprintf(adapterHead, &ast.Package{Path: r.pkg})
	for _, name := range slices.Sorted(maps.Keys(results)) {
		exception := ""
		if hasExceptions {
			exception = fmt.Sprintf(adapterException, pkg, strings.TrimPrefix(resultName.FindStringSubmatch(name)[2], "_"))
		}
		r.results = append(r.results, pkg.Append(ast.StringTerm(name)))
		text += fmt.Sprintf(adapterBody, exception, pkg.Append(ast.StringTerm(name)))
	}
	b.addGenerated("conftest/"+notInFileName.ReplaceAllString(id, "_")+".rego", text, r.position)

	stage := spec.Stage{Kinds: kinds, Operations: defaultOperations}
	r.Rule = spec.Rule{
		ID: id, Title: "conftest package " + modules[0].namespace(), File: r.position.File, Package: r.pkg.String(), Conftest: true,
		Fix:         fmt.Sprintf("Change the object to meet the conftest package %s in %s, or ask the policy's owners for an exemption.", modules[0].namespace(), folderOf(r.position.File)),
		Enforcement: enforcement, Check: stage, Admission: stage, Audit: stage, AllowExisting: true,
	}
	for _, kind := range kinds {
		r.Kinds = append(r.Kinds, strings.TrimPrefix(kind.String(), "*/"))
	}
	for _, a := range first.Module.Annotations {
		if a.Scope == "package" {
			r.Title, r.Description = cmp.Or(strings.TrimSpace(a.Title), r.Title), strings.TrimSpace(a.Description)
		}
	}
	b.rules = append(b.rules, r)
}

var notInFileName = regexp.MustCompile(`[^\w.-]`)

func acceptNoParameters(p spec.Parameters) (spec.Parameters, []config.Fault) {
	if len(p) > 0 {
		return p, []config.Fault{{Message: "a conftest rule has no parameters", Hint: "put its settings in a data.yaml"}}
	}
	return p, nil
}

// givesMessages reports whether a rule can be the set or list that conftest takes messages from.
// Conftest passes over any other, which is right for a helper such as warn_threshold and a trap for deny itself.
func (b *build) givesMessages(r *ast.Rule) bool {
	isCollection := len(r.Head.Args) == 0 && len(r.Head.Ref()) == 1
	if isCollection && r.Head.RuleKind() == ast.SingleValue {
		switch r.Head.Value.Value.(type) {
		case ast.Null, ast.Boolean, ast.Number, ast.String, ast.Object:
			isCollection = false
		}
	}
	keyedByMessage := len(r.Head.Args) == 0 && len(r.Head.Ref()) > 1
	if !isCollection && (keyedByMessage || resultName.FindStringSubmatch(ruleName(r))[2] == "") {
		b.refuse(positionOf(r.Location), diag.CheckCompile, "write "+ruleName(r)+" contains msg if { … }", "%s is not a set of messages, so it can never fire, also in conftest", ruleName(r))
	}
	return isCollection
}
