package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/cover"
	"github.com/open-policy-agent/opa/v1/storage/inmem"
	"github.com/open-policy-agent/opa/v1/tester"
	"github.com/open-policy-agent/opa/v1/topdown"

	"github.com/remit/remit/bundles/internal/bounded"
	"github.com/remit/remit/bundles/internal/compile"
	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/lint"
	"github.com/remit/remit/bundles/internal/typememo"
)

// TestOptions says how to run a policy's Rego tests.
type TestOptions struct {
	// Budget bounds each test's running time. Zero means five seconds.
	Budget time.Duration
	// Coverage calls [Policy.RecordCoverage] first, and fills in the report's Coverage.
	Coverage bool
}

// TestReport is the outcome of a policy's Rego tests.
type TestReport struct {
	Results  []TestResult
	Coverage []FileCoverage
}

// TestResult is the outcome of one test. A todo_test_ rule has none.
type TestResult struct {
	Name, File string
	Line       int
	Passed     bool
	// Message says why it failed, followed by anything that it printed.
	Message string
	// Printed is what it printed, whether it passed or not.
	Printed string
}

// FileCoverage counts the lines of Rego in one file, and lists those that never ran.
type FileCoverage struct {
	File           string
	Covered, Total int
	Missed         []int
}

// Test runs the policy's Rego tests, with the evaluator's built-ins and its strictness about their errors.
func (p *Policy) Test(ctx context.Context, options TestOptions) TestReport {
	budget := cmp.Or(options.Budget, engine.DefaultBudget)
	if options.Coverage {
		p.RecordCoverage()
	}
	report := TestReport{Results: p.runTests(ctx, p.tests.Modules, budget, true)}
	if len(p.tests.Conftest) > 0 {
		report.Results = append(report.Results, p.runTests(ctx, p.tests.Conftest, budget, false)...)
	}
	if ctx.Err() != nil {
		report.Results = append(report.Results, TestResult{Name: "all tests", File: ".", Message: "stopped before the end: " + context.Cause(ctx).Error()})
	}
	slices.SortStableFunc(report.Results, func(a, b TestResult) int { return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line)) })
	if options.Coverage {
		report.Coverage = p.Coverage()
	}
	return report
}

func (p *Policy) runTests(ctx context.Context, modules map[string]*ast.Module, budget time.Duration, strict bool) (all []TestResult) {
	runner := tester.NewRunner().SetStore(inmem.New()).SetModules(typememo.Add(modules)).SetTimeout(budget).
		SetCompiler(ast.NewCompiler().WithCapabilities(lint.Capabilities()).WithEnablePrintStatements(true)).
		RaiseBuiltinErrors(strict).CapturePrintOutput(true)
	if p.cover != nil {
		runner.SetCoverageQueryTracer(p.cover)
	}
	results, err := runner.RunTests(bounded.Context(ctx), nil)
	if err != nil {
		return unrunnable(err)
	}
	for result := range results {
		if !result.Skip {
			all = append(all, testResult(result, budget))
		}
	}
	return all
}

func unrunnable(err error) []TestResult {
	list, ok := errors.AsType[ast.Errors](err)
	if !ok {
		return []TestResult{{Name: "compile", File: ".", Message: err.Error()}}
	}
	var results []TestResult
	for _, e := range list {
		r := TestResult{Name: "compile", File: ".", Message: e.Message}
		if strings.HasPrefix(e.Message, "undefined function") {
			r.Message += ": tests run without the network, the clock, randomness and the environment, as rules do"
		}
		if e.Location != nil {
			r.File, r.Line = e.Location.File, e.Location.Row
		}
		results = append(results, r)
	}
	return results
}

func testResult(r *tester.Result, budget time.Duration) TestResult {
	out := TestResult{Name: strings.TrimPrefix(compile.AsWritten(r.Package), "data.") + "." + r.Name, Printed: string(r.Output), File: r.Location.File, Line: r.Location.Row, Passed: r.Pass()}
	switch {
	case out.Passed:
		return out
	case topdown.IsCancel(r.Error) || errors.Is(r.Error, context.DeadlineExceeded):
		out.Message = fmt.Sprintf("it ran for longer than %v", budget)
	case r.Error != nil:
		out.Message = r.Error.Error()
	default:
		out.Message = "it does not hold"
		for name, sub := range r.SubResults.Iter {
			if sub.Fail && len(sub.SubResults) == 0 {
				out.Message += "\nfailed case: " + strings.Join(name, " ")
			}
		}
	}
	out.Message = strings.TrimSpace(out.Message + "\n" + string(r.Output))
	return out
}

// RecordCoverage makes the policy's bundles note which lines of Rego they run.
// Call it before they are used.
func (p *Policy) RecordCoverage() {
	if p.cover == nil {
		p.cover = cover.New()
		for _, b := range p.bundles {
			b.tracer = p.cover
		}
	}
}

// Coverage reports which lines have run, in tests and reviews, since [Policy.RecordCoverage].
func (p *Policy) Coverage() []FileCoverage {
	if p.cover == nil {
		return nil
	}
	report := p.cover.Report(p.tests.Sources)
	files := map[string]FileCoverage{}
	for name, m := range p.tests.Sources {
		for row := 1; len(m.Rules) > 0 && row <= lastRow(m); row++ {
			covered, missed := report.Files[name].IsCovered(row), report.Files[name].IsNotCovered(row)
			file, line := name, row
			if origin, ok := p.tests.Origins[name]; ok {
				at := origin.Locate(row, 1)
				file, line = at.File, at.Line
			}
			f := files[file]
			switch f.File = file; {
			case covered:
				f.Covered, f.Total = f.Covered+1, f.Total+1
			case missed:
				f.Missed, f.Total = append(f.Missed, line), f.Total+1
				slices.Sort(f.Missed)
			}
			files[file] = f
		}
	}
	return slices.SortedFunc(maps.Values(files), func(a, b FileCoverage) int { return cmp.Compare(a.File, b.File) })
}

func lastRow(m *ast.Module) int {
	last := m.Rules[len(m.Rules)-1].Location
	return last.Row + strings.Count(string(last.Text), "\n")
}
