// Package typememo keeps OPA's type checker from taking quadratic time.
//
// For each rule that can give an empty collection, such as one that ends in
// "else := []", the checker asks which rules a with modifier replaces. It walks
// every module to find out, and remembers the answer only if there is such a
// rule. So this package adds one, under data.system, where no iteration finds it.
package typememo

import (
	"maps"

	"github.com/open-policy-agent/opa/v1/ast"
)

const name = "remit/typememo.rego"

// Add returns the modules, and one whose rule is replaced.
func Add(modules map[string]*ast.Module) map[string]*ast.Module {
	const text = "package system.remit_typememo\n\nreplaced := 1\n\nreplacing if replaced == 2 with replaced as 2\n"
	all := map[string]*ast.Module{name: ast.MustParseModuleWithOpts(text, ast.ParserOptions{RegoVersion: ast.RegoV1})}
	maps.Copy(all, modules)
	return all
}

// Compile compiles the modules with that one, and leaves it out of the compiler's Modules.
func Compile(compiler *ast.Compiler, modules map[string]*ast.Module) {
	compiler.Compile(Add(modules))
	delete(compiler.Modules, name)
}
