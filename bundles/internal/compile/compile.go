// Package compile turns a policy directory into the contents of two bundles.
//
// [Policy] reads the files, compiles and lints them together, applies
// remit.yaml, and links each gate's rules with the helpers that they reach. It
// goes on after a fault wherever it can, so that an author sees all of them at
// once, and it returns no contents if any is an error.
package compile

import (
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
)

// Result is a compiled policy. If Problems holds an error, only Rules is set beside it.
type Result struct {
	Rules    int
	Problems []diag.Problem
	// Contents holds each gate's bundle.
	Contents map[string]archive.Contents
	// Fixtures holds each gate's.
	Fixtures map[string][]Fixture
	// Tests is what running the Rego tests takes.
	Tests Tests
	// Validators holds each rule's, by its id.
	Validators map[string]Validator
	// Config is the policy's remit.yaml.
	Config *config.File
}

// Validator checks a rule's parameters and fills in their defaults.
type Validator func(spec.Parameters) (spec.Parameters, []config.Fault)

// Fixture is a YAML file that lies beside a rule.
type Fixture struct {
	Rule string
	File string
}

// build is the state of one compilation.
type build struct {
	files      map[string][]byte // By path in the policy directory, as UTF-8.
	excluded   []string
	config     *config.File
	gatekeeper *gatekeeper.Set
	data       []*dataFile
	modules    map[string]*module
	// brokenConftest says that a file of the conftest policy does not parse, so its rules are not all known.
	brokenConftest bool
	// broken holds the packages that have an error or depend on one.
	broken   map[string]ast.Ref
	rules    []*rule
	problems []diag.Problem
}

// rule is a rule on its way into a bundle.
type rule struct {
	spec.Rule
	gate     string
	pkg      ast.Ref
	position diag.Position
	validate Validator
	// parameters names those that its schema allows. It is nil if there is no schema, or the schema allows any.
	parameters map[string]any
	hasSchema  bool
	// results are the sets of messages that a conftest rule gathers.
	results []ast.Ref
	// locateRecord places a fault in the rule's nth record.
	locateRecord func(n int, f config.Fault) diag.Problem
}

func (r *rule) violation() ast.Ref { return r.pkg.Append(ast.StringTerm("violation")) }

// Policy compiles the policy directory at the root of fsys.
func Policy(fsys fs.FS) Result { return Read(fsys).Compile() }

func newBuild() *build {
	return &build{files: map[string][]byte{}, modules: map[string]*module{}, broken: map[string]ast.Ref{}, config: &config.File{}}
}

// complete compiles, lints and links the rules that have been found.
func (b *build) complete(exemptions []spec.Exemption) Result {
	withTests := b.startCompilingTests()
	program := b.compileWhatCompiles(func(m *module) bool { return !m.test })
	b.lint(program)
	tests := b.compileTests(program, withTests())
	if len(b.rules) == 0 && !diag.HasError(b.problems) {
		b.add(diag.Problem{Position: diag.Position{File: "."}, Check: diag.CheckMetadata, Level: diag.Warning,
			Message: "this policy has no rules, so it lets everything through", Hint: "add one under cluster/ or forge/; remit init writes examples"})
	}
	result := Result{Rules: len(b.rules)}
	if !diag.HasError(b.problems) {
		result.Contents = map[string]archive.Contents{}
		for _, gate := range []string{spec.Cluster, spec.Forge} {
			result.Contents[gate] = b.link(program, gate, exemptions)
		}
		result.Fixtures, result.Tests, result.Config = b.fixtures(), tests, b.config
		result.Validators = map[string]Validator{}
		for _, r := range b.rules {
			result.Validators[r.ID] = r.validate
		}
	}
	result.Problems = b.finish()
	return result
}

// InBackground starts work on another core. The function that it returns waits for the result, and panics if the work did.
func InBackground[T any](work func() T) func() T {
	result := sync.OnceValue(work)
	go func() {
		defer func() { _ = recover() }()
		result()
	}()
	return result
}

func (b *build) add(problems ...diag.Problem) { b.problems = append(b.problems, problems...) }

func (b *build) refuse(at diag.Position, check, hint, format string, args ...any) {
	b.add(diag.Problem{Position: at, Check: check, Level: diag.Error, Message: fmt.Sprintf(format, args...), Hint: hint})
}

func (b *build) warn(at diag.Position, check, hint, format string, args ...any) {
	b.add(diag.Problem{Position: at, Check: check, Level: diag.Warning, Message: fmt.Sprintf(format, args...), Hint: hint})
}

func (b *build) notice(at diag.Position, hint, message string) {
	b.add(diag.Problem{Position: at, Check: diag.CheckCompile, Level: diag.Notice, Message: message, Hint: hint})
}

func positionOf(loc *ast.Location) diag.Position {
	if loc == nil {
		return diag.Position{File: "."}
	}
	return diag.Position{File: loc.File, Line: loc.Row, Column: loc.Col}
}

// finish points every problem at the author's own file, and quotes the line.
func (b *build) finish() []diag.Problem {
	place := func(at *diag.Position, source *string) {
		if m := b.modules[at.File]; m != nil && m.origin != nil {
			*at = m.origin.Locate(at.Line, at.Column)
		}
		*source = line(b.files[at.File], at.Line)
	}
	for i := range b.problems {
		p := &b.problems[i]
		place(&p.Position, &p.Source)
		p.Message = AsWritten(p.Message)
		for j := range p.Chain {
			place(&p.Chain[j].Position, &p.Chain[j].Source)
			p.Chain[j].Note = AsWritten(p.Chain[j].Note)
		}
	}
	return diag.Sort(b.problems)
}

func line(text []byte, n int) string {
	for l := range strings.Lines(string(text)) {
		if n--; n == 0 {
			return strings.TrimRight(l, "\n")
		}
	}
	return ""
}

func (b *build) fixtures() map[string][]Fixture {
	files := slices.Clone(b.gatekeeper.Others)
	for _, name := range slices.Sorted(maps.Keys(b.files)) {
		if b.holdsManifests(name, spec.Forge) {
			files = append(files, name)
		}
	}
	fixtures := map[string][]Fixture{}
	for _, file := range files {
		for _, r := range b.rules {
			if r.Template == "" && !r.Conftest && strings.HasPrefix(file, folderOf(r.File)) {
				fixtures[r.gate] = append(fixtures[r.gate], Fixture{Rule: r.ID, File: file})
			}
		}
	}
	return fixtures
}

func folderOf(file string) string { return file[:strings.LastIndex(file, "/")+1] }
