package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/bundles/internal/typememo"
)

// Tests holds a policy's Rego as its author wrote it, before helpers are moved.
type Tests struct {
	// Modules holds the tests and the rules that they reach.
	Modules map[string]*ast.Module
	// Conftest is like Modules for the tests of a conftest policy, in which a built-in's error is undefined.
	Conftest map[string]*ast.Module
	// Sources holds everything but the tests, to measure coverage against.
	Sources map[string]*ast.Module
	// Origins locates the modules that came from YAML files.
	Origins map[string]gatekeeper.Origin
}

// startCompilingTests compiles the tests with the rest while the lint runs. The
// result is nil if there are no tests, or if anything is wrong.
func (b *build) startCompilingTests() func() *program {
	modules, hasTests := map[string]*ast.Module{}, false
	for name, m := range b.modules {
		hasTests = hasTests || m.test
		if !m.ofTemplate() {
			modules[name] = m.parsed
		}
	}
	if !hasTests || len(b.broken) > 0 {
		return func() *program { return nil }
	}
	// Walking a module sorts its objects in place, so the other core needs copies of its own.
	for name, module := range modules {
		modules[name] = module.Copy()
	}
	return InBackground(func() *program {
		compiler := ast.NewCompiler()
		if typememo.Compile(compiler, modules); compiler.Failed() {
			return nil
		}
		return newProgram(compiler)
	})
}

func (b *build) compileTests(p, withTests *program) Tests {
	t := Tests{Sources: map[string]*ast.Module{}, Origins: map[string]gatekeeper.Origin{}}
	hasTests := false
	for name, m := range b.modules {
		hasTests = hasTests || m.test
		if m.ofTemplate() {
			t.Origins[name] = *m.origin
		}
		if !m.test && !m.generated {
			t.Sources[name] = m.parsed
		}
	}
	if withTests != nil && len(b.broken) == 0 {
		p = withTests
	} else if hasTests {
		p = b.compileWhatCompiles(func(m *module) bool { return !m.ofTemplate() })
	}
	tests := func(ofConftest bool) map[string]*ast.Module {
		roots := slices.DeleteFunc(slices.Collect(maps.Keys(p.groups)), func(group string) bool {
			return !slices.ContainsFunc(p.groups[group], func(r *ast.Rule) bool {
				m := b.modules[r.Location.File]
				return m.origin == nil && m.conftest == ofConftest && isTest(r)
			})
		})
		return b.cutDown(p.reach(roots...))
	}
	t.Modules, t.Conftest = tests(false), tests(true)
	return t
}

func isTest(r *ast.Rule) bool {
	return slices.ContainsFunc(r.Head.Ref(), func(part *ast.Term) bool {
		name := strings.Trim(part.String(), `"`)
		return strings.HasPrefix(name, "test_") || strings.HasPrefix(name, "todo_test_")
	})
}
