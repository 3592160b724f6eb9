// Package engine runs one rule of a bundle on one input.
//
// Queries are prepared once. Only the part of an input that some rule can read
// is converted for OPA, and only once for all the rules. A result is cached
// under everything that the rule can read, so the cache cannot change a
// verdict; errors are never cached. Once it is busy, it takes the short cut of
// package planned where that gives a result. A rule that joins on the inventory
// is shown only the objects that an index finds for it; see package join.
package engine

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/metrics"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/archive"
	"github.com/remit/remit/bundles/internal/bounded"
	"github.com/remit/remit/bundles/internal/entrypoint"
	"github.com/remit/remit/bundles/internal/join"
	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/planned"
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/typememo"
)

// DefaultBudget bounds a rule's running time when the caller does not.
const DefaultBudget = 5 * time.Second

// ErrOverrun is the error of a rule that used up its budget.
var ErrOverrun = errors.New("it ran for longer")

// Engine holds a bundle's compiled Rego. Once its queries are prepared it is safe for concurrent use.
type Engine struct {
	compiler *ast.Compiler
	analyzer *readset.Analyzer
	queries  map[string]*Query
	cache    cache
	verbose  bool
	// These are for [Engine.Plan].
	contents    archive.Contents
	interpreted atomic.Int64
}

// Query is a package's violation rule, ready to run.
type Query struct {
	// Input and Data are what it can read.
	Input, Data *readset.Tree

	name    string
	strict  bool
	ref     ast.Ref
	planned atomic.Pointer[planned.Rule]
	// compile sets compiler and body, the first time that it is called.
	compile  func() error
	compiler *ast.Compiler
	body     ast.Body
	// joins gives nil unless an index of the inventory can help the rule.
	joins func() *join.Joins
	// shape gives Input in the form that the cache key walks.
	shape func() *shape
}

// Compile compiles a bundle's rules, without its entry point.
func Compile(c archive.Contents, capabilities *ast.Capabilities) (*ast.Compiler, error) {
	return compile(c, capabilities, false)
}

func compile(c archive.Contents, capabilities *ast.Capabilities, keepPrint bool) (*ast.Compiler, error) {
	modules, err := parse(c, capabilities)
	if err != nil {
		return nil, err
	}
	compiler := ast.NewCompiler().WithCapabilities(capabilities).WithEnablePrintStatements(keepPrint)
	if typememo.Compile(compiler, modules); compiler.Failed() {
		return nil, compiler.Errors
	}
	return compiler, nil
}

func parse(c archive.Contents, capabilities *ast.Capabilities) (map[string]*ast.Module, error) {
	modules := map[string]*ast.Module{}
	for name, text := range c.Files {
		if !strings.HasSuffix(name, ".rego") || strings.HasPrefix(name, entrypoint.Folder(c.Gate)) {
			continue
		}
		options := ast.ParserOptions{RegoVersion: ast.RegoV1, Capabilities: capabilities}
		if slices.Contains(c.RegoV0, name) {
			options.RegoVersion = ast.RegoV0
		}
		m, err := ast.ParseModuleWithOpts(name, string(text), options)
		if err != nil {
			return nil, err
		}
		modules[name] = m
	}
	return modules, nil
}

// New compiles a bundle without the built-ins that reach the network, the clock or chance.
func New(c archive.Contents) (*Engine, error) { return newEngine(c, false) }

// NewVerbose is [New] for an engine that keeps the rules' calls of print, and never plans.
func NewVerbose(c archive.Contents) (*Engine, error) { return newEngine(c, true) }

func newEngine(c archive.Contents, verbose bool) (*Engine, error) {
	compiler, err := compile(c, lint.Capabilities(), verbose)
	if err != nil {
		return nil, err
	}
	return &Engine{verbose: verbose, contents: c, compiler: compiler, analyzer: readset.New(compiler), queries: map[string]*Query{}}, nil
}

var resultVar = ast.Var("result")

// Prepare readies the violation rule of a package. If strict, a built-in's error fails the rule.
func (e *Engine) Prepare(pkg string, strict bool) (*Query, error) {
	if q := e.queries[pkg]; q != nil {
		return q, nil
	}
	q, err := newQuery(pkg, strict, func() (*ast.Compiler, error) { return e.compiler, nil })
	if err != nil {
		return nil, err
	}
	if err := q.compile(); err != nil {
		return nil, err
	}
	reads := e.analyzer.Rule(q.ref)
	q.Input, q.Data = reads.Input, reads.Data
	e.queries[pkg] = q
	return q, nil
}

func newQuery(pkg string, strict bool, compiler func() (*ast.Compiler, error)) (*Query, error) {
	ref, err := ast.ParseRef(pkg + ".violation")
	if err != nil {
		return nil, err
	}
	q := &Query{name: pkg, strict: strict, ref: ref}
	q.compile = sync.OnceValue(func() (err error) {
		if q.compiler, err = compiler(); err != nil {
			return err
		}
		if len(q.compiler.GetRules(ref)) == 0 {
			return fmt.Errorf("nothing defines %v", ref)
		}
		q.body, err = q.compiler.QueryCompiler().Compile(ast.NewBody(ast.Equality.Expr(ast.NewTerm(resultVar), ast.NewTerm(ref))))
		return err
	})
	q.joins = sync.OnceValue(func() *join.Joins { return join.Find(q.compiler, ref, strict) })
	q.shape = sync.OnceValue(func() *shape { return newShape(q.Input, map[*readset.Tree]*shape{}) })
	return q, nil
}

// Call is everything that one evaluation depends on, and how to run it.
type Call struct {
	Query      *Query
	Input      *Input
	Parameters *Parameters
	Inventory  *Inventory
	Budget     time.Duration
	NoCache    bool
	// Tracer, if set, sees every step of a full evaluation.
	Tracer topdown.QueryTracer
	// Print, if set, is given what the rule prints in an engine from [NewVerbose].
	Print func(place, text string)
}

// Eval runs a rule. With an error it still returns the violations that it found.
// The caller must not change them.
func (e *Engine) Eval(ctx context.Context, c Call) ([]Violation, error) {
	if c.NoCache || c.Tracer != nil {
		return e.run(ctx, c)
	}
	key := c.key()
	if violations, ok := e.cache.get(key); ok {
		return violations, nil
	}
	violations, err := e.run(ctx, c)
	if err == nil {
		e.cache.put(key, violations)
	}
	return violations, err
}

func (e *Engine) run(ctx context.Context, c Call) (violations []Violation, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the evaluator failed: %v", r)
		}
	}()
	if err := ctx.Err(); err != nil {
		return nil, fmt.Errorf("it was stopped: %w", context.Cause(ctx))
	}
	input, err := c.Input.term(c.Parameters)
	if err != nil {
		return nil, err
	}
	if c.Budget <= 0 {
		c.Budget = DefaultBudget
	}
	ctx = bounded.Context(ctx)
	if violations, ok := e.shortCut(ctx, c, input); ok {
		return violations, nil
	}
	if err := c.Query.compile(); err != nil {
		return nil, fmt.Errorf("it does not compile: %w", err)
	}
	cancel := topdown.NewCancel()
	defer stopAfter(ctx, c.Budget, cancel)()

	data := store{inventory: c.Inventory, input: input.Value}
	// What a rule prints or a tracer sees is to come from every object.
	if c.Query.Data != nil && c.Tracer == nil && !e.verbose {
		data.joins = c.Query.joins()
	}
	var builtinErrors []topdown.Error
	query := topdown.NewQuery(c.Query.body).WithCompiler(c.Query.compiler).WithStore(data).
		WithInput(input).WithCancel(cancel).WithMetrics(metrics.NoOp()).WithIndexing(c.Tracer == nil && !e.verbose)
	if c.Query.strict {
		query.WithBuiltinErrorList(&builtinErrors)
	}
	if c.Tracer != nil {
		query.WithQueryTracer(c.Tracer)
	}
	if c.Print != nil {
		query.WithPrintHook(printHook(c.Print))
	}
	err = query.Iter(ctx, func(result topdown.QueryResult) (err error) {
		violations, err = readViolations(result[resultVar].Value)
		return err
	})
	switch {
	case cancel.Cancelled() && ctx.Err() != nil:
		return nil, fmt.Errorf("it was stopped: %w", context.Cause(ctx))
	case cancel.Cancelled():
		return nil, fmt.Errorf("%w than %v", ErrOverrun, c.Budget)
	case err == nil && len(builtinErrors) > 0:
		err = &builtinErrors[0]
	}
	return violations, plain(err)
}

// stopAfter cancels an evaluation when its time is up or ctx ends, until release is called.
func stopAfter(ctx context.Context, budget time.Duration, cancel topdown.Cancel) (release func()) {
	timer, unwatch := time.AfterFunc(budget, cancel.Cancel), context.AfterFunc(ctx, cancel.Cancel)
	return func() { timer.Stop(); unwatch() }
}

// plain rewords one of OPA's errors for a reader who does not know its codes.
func plain(err error) error {
	if e, ok := errors.AsType[*topdown.Error](err); ok && e.Location != nil {
		return fmt.Errorf("%s (%s:%d)", e.Message, e.Location.File, e.Location.Row)
	}
	return err
}
