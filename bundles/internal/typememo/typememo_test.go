package typememo

import (
	"testing"

	"github.com/open-policy-agent/opa/v1/ast"
)

func TestTheAddedModuleReplacesARuleAndCannotBeSeen(t *testing.T) {
	modules := map[string]*ast.Module{"a.rego": ast.MustParseModule("package a.b\n\nnone := []\n")}
	whole, compiler := ast.NewCompiler(), ast.NewCompiler()
	whole.Compile(Add(modules))
	Compile(compiler, modules)
	if whole.Failed() || compiler.Failed() || len(modules) != 1 || len(compiler.Modules) != 1 {
		t.Fatalf("%v, %v; %d modules are given and %d compiled", whole.Errors, compiler.Errors, len(modules), len(compiler.Modules))
	}
	replaced := 0
	ast.WalkWiths(whole.Modules[name], func(w *ast.With) bool {
		replaced += len(whole.GetRules(w.Target.Value.(ast.Ref)))
		return false
	})
	if found := compiler.GetRulesDynamicWithOpts(ast.MustParseRef("data[x][y][z]"), ast.RulesOptions{}); replaced != 1 || len(found) != 1 {
		t.Errorf("%d rules are replaced, and iterating over data finds %v", replaced, found)
	}
}
