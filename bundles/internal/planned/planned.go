// Package planned runs rules from the plan that OPA's own planner makes of them,
// which is several times faster than OPA's interpreter.
//
// It is only ever a short cut. It uses OPA's values and built-ins, and gives up
// on whatever is not plain success: an error of any kind, a long run, or a
// statement that it does not take, such as "with". The caller then asks the
// interpreter, so every error and every doubtful case is decided there.
package planned

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"sync"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/bundle"
	"github.com/open-policy-agent/opa/v1/compile"
	"github.com/open-policy-agent/opa/v1/ir"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"
	"github.com/open-policy-agent/opa/v1/topdown/builtins"
)

// maxSteps bounds the calls and loop rounds of one run. A plan has no index and
// no early exit, so the interpreter may be far quicker with what takes this long.
const maxSteps = 100_000

// Rule is one document, ready to run. It is safe for concurrent use.
type Rule struct {
	main  *function
	memos int
}

// Compile plans the documents at some paths, written as a/b/c. One that cannot be run here is left out of the result.
func Compile(ctx context.Context, modules map[string]*ast.Module, capabilities *ast.Capabilities, paths []string) (rules map[string]*Rule, err error) {
	defer func() {
		if r := recover(); r != nil {
			rules, err = nil, fmt.Errorf("the planner failed: %v", r)
		}
	}()
	b := &bundle.Bundle{Data: map[string]any{}}
	b.Manifest.Init()
	for name, module := range modules {
		b.Modules = append(b.Modules, bundle.ModuleFile{URL: name, Path: name, Parsed: module})
	}
	planner := compile.New().WithTarget(compile.TargetPlan).WithBundle(b).WithCapabilities(capabilities).WithEntrypoints(paths...).WithPruneUnused(true)
	if err := planner.Build(ctx); err != nil {
		return nil, err
	}
	var policy ir.Policy
	if err := json.Unmarshal(planner.Bundle().PlanModules[0].Raw, &policy); err != nil {
		return nil, err
	}
	p := newProgram(&policy)
	rules = map[string]*Rule{}
	for _, plan := range policy.Plans.Plans {
		if main := p.translate(&ir.Func{Params: []ir.Local{ir.Input, ir.Data}, Blocks: plan.Blocks}); main != nil {
			rules[plan.Name] = &Rule{main: main, memos: len(policy.Funcs.Funcs)}
		}
	}
	return rules, nil
}

// run is the state of one evaluation.
type run struct {
	builtin topdown.BuiltinContext
	strict  bool
	steps   int
	memos   []memo
	// stack is the room left for frames, all nil.
	stack []*ast.Term
	// result is what the plan gave, and returned what the last built-in did.
	result, returned *ast.Term
	keep             func(*ast.Term) error
}

type memo struct {
	value *ast.Term
	known bool
}

// giveUp is the panic that ends a run without a result.
type giveUp struct{}

var (
	noData    = ast.ObjectTerm()
	resultKey = ast.StringTerm("result")
)

var runs = sync.Pool{New: func() any {
	r := &run{builtin: topdown.BuiltinContext{Metrics: metrics.NoOp(), Cache: builtins.Cache{}, Location: &ast.Location{}}, stack: make([]*ast.Term, 4096)}
	r.keep = func(t *ast.Term) error { r.returned = t; return nil }
	return r
}}

// Eval gives the document's value, or nil if it is undefined. The rule must read
// no base document under data. If strict, a built-in's error counts as an error.
// When ok is false, nothing is known.
func (rule *Rule) Eval(ctx context.Context, input *ast.Term, strict bool, cancel topdown.Cancel) (value *ast.Term, ok bool) {
	defer func() { ok = recover() == nil && !cancel.Cancelled() }()
	r := runs.Get().(*run)
	r.builtin.Context, r.builtin.Cancel, r.strict, r.steps, r.result = ctx, cancel, strict, 0, nil
	r.memos = slices.Grow(r.memos[:0], rule.memos)[:rule.memos]
	free := r.stack
	f := r.push(rule.main.locals)
	f[ir.Input], f[ir.Data] = input, noData
	r.enter(rule.main, f)
	if r.result != nil {
		value = r.result.Get(resultKey)
	}
	// After a panic the stack is not clean, and the run is dropped.
	clear(f)
	clear(r.memos)
	clear(r.builtin.Cache)
	r.stack = free
	runs.Put(r)
	return value, true
}

func (r *run) step() {
	if r.steps++; r.steps > maxSteps || r.builtin.Cancel.Cancelled() {
		panic(giveUp{})
	}
}

// frame holds a function's locals. Nil is undefined.
type frame []*ast.Term

func (r *run) push(size int) frame {
	if len(r.stack) < size {
		return make(frame, size)
	}
	f := r.stack[:size:size]
	r.stack = r.stack[size:]
	return f
}

// enter runs a function in its frame, and returns its value.
func (r *run) enter(fn *function, f frame) *ast.Term {
	r.step()
	for _, b := range fn.blocks {
		if b.run(r, f) > leaveAll/2 {
			return r.returned
		}
	}
	return nil
}
