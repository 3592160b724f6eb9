// Package policytest decides whether a policy is fit to be built.
//
// [Run] lints it, then runs its Rego tests and its fixtures. The commands
// test, build and serve all go through it, so a policy that passes one passes
// the others.
package policytest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

// Options adjusts [Run].
type Options struct {
	// Budget bounds each Rego test, and each rule on each object. Zero means the evaluator's default.
	Budget   time.Duration
	Coverage bool
}

// Outcome is what [Run] found.
type Outcome struct {
	// Policy is nil if the lint refused it. No test is run then.
	Policy   *bundles.Policy
	Report   bundles.Report
	Tests    []report.Test
	Coverage []bundles.FileCoverage
	// interrupted keeps a run that was cut short from passing.
	interrupted error
}

// Run lints and tests the policy directory in fsys.
func Run(ctx context.Context, fsys fs.FS, opts Options) Outcome {
	var out Outcome
	if out.Policy, out.Report = bundles.Compile(fsys); out.Policy == nil {
		return out
	}
	rego := out.Policy.Test(ctx, bundles.TestOptions{Budget: opts.Budget, Coverage: opts.Coverage})
	for _, r := range rego.Results {
		test := report.Test{Name: r.Name, Position: diag.Position{File: r.File, Line: r.Line}, Status: report.Passed}
		if !r.Passed {
			test.Status, test.Reasons = report.Failed, []diag.Fault{{Message: r.Message}}
		}
		out.Tests = append(out.Tests, test)
	}
	out.Tests = append(out.Tests, runFixtures(ctx, fsys, out.Policy, opts)...)
	out.Coverage, out.interrupted = out.Policy.Coverage(), ctx.Err()
	return out
}

// Passed reports whether the lint found no error and no test failed.
func (o Outcome) Passed() bool {
	return o.interrupted == nil && !diag.HasError(o.Report.Problems) && !slices.ContainsFunc(o.Tests, report.Test.Bad)
}

// Printable gives the outcome with dir before each file name.
func (o Outcome) Printable(dir string) report.Tests {
	return report.Tests{Lint: report.Lint{Dir: dir, Rules: o.Report.Rules, Problems: o.Report.Problems}, Results: o.Tests, Coverage: o.Coverage}
}

// Err is nil if the policy passed. Otherwise it names the first few faults on one line, for a log.
func (o Outcome) Err() error {
	if o.interrupted != nil {
		return fmt.Errorf("the tests did not finish: %w", o.interrupted)
	}
	var faults []string
	for _, p := range o.Report.Problems {
		if p.Level == diag.Error {
			faults = append(faults, diag.Fault{Position: p.Position, Message: p.Message + " [" + p.Check + "]"}.Error())
		}
	}
	for _, t := range o.Tests {
		if t.Bad() {
			faults = append(faults, diag.Fault{Position: t.Position, Message: "test " + t.Name + " failed"}.Error())
		}
	}
	const shown = 3
	if more := len(faults) - shown; more > 0 {
		faults = append(faults[:shown], fmt.Sprintf("and %d more", more))
	}
	if len(faults) == 0 {
		return nil
	}
	return diag.WithHint(errors.New(report.OneLine(strings.Join(faults, "; "))), "run 'remit test' on the policy for the details")
}
