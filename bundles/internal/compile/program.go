package compile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/typememo"
	"github.com/remit/remit/internal/diag"
)

// program is a set of modules that compiled together, with every built-in
// allowed: it is the lint that explains why one is not.
type program struct {
	compiler *ast.Compiler
	analyzer *readset.Analyzer
	// groups holds the compiled rules by what a reference calls them. A bundle keeps or drops a group whole.
	groups map[string][]*ast.Rule
}

func groupOf(r *ast.Rule) string {
	return r.Module.Package.Path.String() + "." + r.Head.Ref()[0].String()
}

// compileWhatCompiles reports the errors in the chosen modules, then leaves out
// those modules and whatever depends on them, so that the rest is still linted.
func (b *build) compileWhatCompiles(choose func(*module) bool) *program {
	dropped := map[string]bool{}
	for {
		b.spreadBroken(dropped)
		modules := map[string]*ast.Module{}
		for name, m := range b.modules {
			if choose(m) && !dropped[name] {
				modules[name] = m.parsed
			}
		}
		compiler := ast.NewCompiler().SetErrorLimit(0)
		if typememo.Compile(compiler, modules); !compiler.Failed() {
			return newProgram(compiler)
		}
		progress := false
		for _, e := range compiler.Errors {
			at := positionOf(e.Location)
			b.refuse(at, diag.CheckCompile, compileHint(e), "%s", describe(e))
			if m := b.modules[at.File]; m != nil && !dropped[m.name] {
				b.drop(m, dropped)
				progress = true
			}
		}
		if !progress {
			return newProgram(emptyCompiler())
		}
	}
}

func emptyCompiler() *ast.Compiler {
	compiler := ast.NewCompiler()
	compiler.Compile(nil)
	return compiler
}

func (b *build) drop(m *module, dropped map[string]bool) {
	dropped[m.name] = true
	if !m.test {
		b.broken[m.pkg().String()] = m.pkg()
	}
}

func (b *build) spreadBroken(dropped map[string]bool) {
	for changed := len(b.broken) > 0; changed; {
		changed = false
		for name, m := range b.modules {
			if !dropped[name] && b.touchesBroken(m) {
				b.drop(m, dropped)
				changed = true
			}
		}
	}
}

func (b *build) touchesBroken(m *module) bool {
	_, touches := b.broken[m.pkg().String()]
	visit := func(ref ast.Ref) bool {
		prefix := ref.ConstantPrefix()
		for _, pkg := range b.broken {
			touches = touches || prefix.HasPrefix(pkg) || len(prefix) > len(remitRoot) && pkg.HasPrefix(prefix)
		}
		return touches
	}
	for _, imp := range m.parsed.Imports {
		ast.WalkRefs(imp.Path, visit)
	}
	for _, r := range m.parsed.Rules {
		ast.WalkRefs(r, visit)
	}
	return touches
}

func newProgram(compiler *ast.Compiler) *program {
	p := &program{compiler: compiler, analyzer: readset.New(compiler), groups: map[string][]*ast.Rule{}}
	for _, m := range compiler.Modules {
		for _, r := range m.Rules {
			p.groups[groupOf(r)] = append(p.groups[groupOf(r)], r)
		}
	}
	return p
}

// has reports whether a rule's package compiled.
func (p *program) has(violation ast.Ref) bool { return len(p.groups[violation.String()]) > 0 }

// reach returns the groups that the given ones depend on, themselves included.
func (p *program) reach(roots ...string) map[string]bool {
	reached := map[string]bool{}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if reached[queue[0]] {
			continue
		}
		reached[queue[0]] = true
		for _, r := range p.groups[queue[0]] {
			for branch := r; branch != nil; branch = branch.Else {
				for dependency := range p.compiler.Graph.Dependencies(branch) {
					if next, ok := dependency.(*ast.Rule); ok {
						queue = append(queue, groupOf(next))
					}
				}
			}
		}
	}
	return reached
}

// mentions reports whether any of the groups refers to something beneath root.
func (p *program) mentions(groups map[string]bool, root ast.Ref) bool {
	found := false
	for group := range groups {
		for _, r := range p.groups[group] {
			ast.WalkRefs(r, func(ref ast.Ref) bool {
				found = found || ref.HasPrefix(root)
				return found
			})
		}
	}
	return found
}

// describe words one of OPA's errors on one line.
func describe(e *ast.Error) string {
	switch d := e.Details.(type) {
	case *ast.RefErrInvalidDetail:
		if len(d.OneOf) > 0 {
			return fmt.Sprintf("there is no field %v", d.Ref[d.Pos])
		}
	case *ast.ArgErrDetail:
		return fmt.Sprintf("%s: have %v, want %v", e.Message, d.Have, d.Want)
	}
	return e.Message
}

func compileHint(e *ast.Error) string {
	if d, ok := e.Details.(*ast.RefErrInvalidDetail); ok && len(d.OneOf) > 0 {
		known := make([]string, len(d.OneOf))
		for i, value := range d.OneOf {
			known[i] = strings.Trim(value.String(), `"`)
		}
		return diag.Choices(strings.Trim(d.Ref[d.Pos].String(), `"`), known)
	}
	if name, ok := strings.CutPrefix(e.Message, "undefined function "); ok {
		var builtins []string
		for _, builtin := range ast.Builtins {
			builtins = append(builtins, builtin.Name)
		}
		if meant := diag.Suggest(name, builtins); meant != "" && meant != name {
			return "did you mean " + meant + "?"
		}
		return "check its spelling, and that its package is imported"
	}
	switch {
	case strings.Contains(e.Message, "keyword is required"):
		return "rules are Rego v1; opa fmt --v0-v1 converts older ones"
	case e.Code == ast.UnsafeVarErr:
		return "check its spelling, and give it a value with := or some before it is used"
	case e.Code == ast.RecursionErr:
		return "Rego allows no recursion; walk and graph.reachable cover most uses"
	case e.Code == ast.ParseErr:
		return "look for an unclosed bracket or quote at or before this place"
	}
	return "correct the Rego on this line"
}
