package engine

import (
	"maps"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/readset"
)

// Part is some of a bundle's rules, with what an engine has worked out about them.
type Part struct {
	// Modules are the files that must be compiled for the rules to run.
	Modules []string
	Rules   []PartRule
}

// PartRule is a [Query] before it is compiled.
type PartRule struct {
	Package     string
	Strict      bool
	Input, Data *readset.Tree
}

// Part describes the rules of some packages, which must have been prepared.
func (e *Engine) Part(packages []string) Part {
	var part Part
	var queue []*ast.Module
	for _, pkg := range packages {
		q := e.queries[pkg]
		part.Rules = append(part.Rules, PartRule{Package: pkg, Strict: q.strict, Input: q.Input, Data: q.Data})
		for _, rule := range e.compiler.GetRules(q.ref) {
			queue = append(queue, rule.Module)
		}
	}
	// A module compiles only with the rest of its package, and with all that any of its rules names.
	needed := map[string]bool{}
	for ; len(queue) > 0; queue = queue[1:] {
		if needed[queue[0].Package.Location.File] {
			continue
		}
		for name, module := range e.compiler.Modules {
			if module.Package.Equal(queue[0].Package) {
				needed[name] = true
				queue = append(queue, e.dependenciesOf(module)...)
			}
		}
	}
	part.Modules = slices.Sorted(maps.Keys(needed))
	return part
}

func (e *Engine) dependenciesOf(module *ast.Module) (modules []*ast.Module) {
	for _, rule := range module.Rules {
		for branch := rule; branch != nil; branch = branch.Else {
			for dependency := range e.compiler.Graph.Dependencies(branch) {
				modules = append(modules, dependency.(*ast.Rule).Module)
			}
		}
	}
	return modules
}

// Resume is [New] for contents that an engine has compiled before. It compiles
// each part when one of its rules first runs, and can prepare only their rules.
func Resume(c archive.Contents, parts []Part) (*Engine, error) {
	e := &Engine{contents: c, compiler: ast.NewCompiler(), queries: map[string]*Query{}}
	for _, part := range parts {
		some := archive.Contents{Gate: c.Gate, RegoV0: c.RegoV0, Files: map[string][]byte{}}
		for _, name := range part.Modules {
			some.Files[name] = c.Files[name]
		}
		compiler := sync.OnceValues(func() (*ast.Compiler, error) { return Compile(some, lint.Capabilities()) })
		for _, rule := range part.Rules {
			q, err := newQuery(rule.Package, rule.Strict, compiler)
			if err != nil {
				return nil, err
			}
			q.Input, q.Data = rule.Input, rule.Data
			e.queries[rule.Package] = q
		}
	}
	return e, nil
}
