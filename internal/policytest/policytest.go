// Package policytest decides whether a policy is fit to be built.
//
// [Run] lints it, then runs its Rego tests, its fixtures and its Gatekeeper
// suites. The commands test, build and serve all go through it, so a policy
// that passes one passes the others. [RunFolder] also takes a folder that
// holds only suites.
package policytest

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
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
	// Debug is shown for fixtures and suites. What Rego tests print goes there too.
	Debug bundles.Debug
}

// debugged returns the bundle for one test, whose place leads each text that it writes.
func (o Options) debugged(bundle *bundles.Bundle, test diag.Position) (*bundles.Bundle, error) {
	explains := slices.ContainsFunc(bundle.Rules(), func(r bundles.Rule) bool { return r.ID == o.Debug.Explain })
	if !o.Debug.Print && !explains {
		return bundle, nil
	}
	debug := o.Debug
	test.Column = 0
	debug.Write = func(text string) { o.Debug.Write(test.String() + ": " + text) }
	return bundle.WithDebug(debug)
}

// Outcome is what [Run] found.
type Outcome struct {
	// Policy is nil if the folder holds only suites, or if the lint refused it. No test is run in the second case.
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
		if opts.Debug.Print && r.Printed != "" {
			opts.Debug.Write(fmt.Sprintf("%s: %s printed:\n  %s", test.Position, r.Name, strings.ReplaceAll(strings.TrimSpace(r.Printed), "\n", "\n  ")))
		}
		out.Tests = append(out.Tests, test)
	}
	out.Tests = append(out.Tests, runForgeFixtures(ctx, fsys, out.Policy, opts)...)
	out.Tests = append(out.Tests, runFixtures(ctx, fsys, out.Policy, opts)...)
	out.Coverage = out.Policy.Coverage()
	out.runSuites(ctx, findSuites(fsys, out.Policy.Excludes), &suiteRunner{Options: opts, fsys: fsys, policy: out.Policy})
	return out
}

// RunFolder is [Run] for a policy directory. In any other folder it runs the
// Gatekeeper suites, which may then name files outside it.
func RunFolder(ctx context.Context, dir string, opts Options) Outcome {
	fsys := os.DirFS(dir)
	has := func(name string) bool {
		_, err := fs.Stat(fsys, name)
		return err == nil
	}
	if slices.ContainsFunc([]string{"remit.yaml", "remit.yml", "cluster", "forge"}, has) {
		return Run(ctx, fsys, opts)
	}
	suites := findSuites(fsys, func(string) bool { return false })
	if len(suites) == 0 {
		return Run(ctx, fsys, opts)
	}
	var out Outcome
	runner := &suiteRunner{Options: opts, fsys: surroundings(dir)}
	out.runSuites(ctx, suites, runner)
	out.Report.Rules = len(runner.compiled)
	return out
}

// surroundings is a folder whose paths may start with "..".
type surroundings string

func (dir surroundings) Open(name string) (fs.File, error) { return os.Open(dir.path(name)) }

func (dir surroundings) Stat(name string) (fs.FileInfo, error) { return os.Stat(dir.path(name)) }

func (dir surroundings) path(name string) string {
	return filepath.Join(string(dir), filepath.FromSlash(name))
}

func (o *Outcome) runSuites(ctx context.Context, suites []suite, runner *suiteRunner) {
	for _, s := range suites {
		o.Tests = append(o.Tests, runner.run(ctx, s)...)
		o.Report.Problems = append(o.Report.Problems, s.warnings...)
	}
	o.Report.Problems = diag.Sort(append(o.Report.Problems, runner.refusals...))
	o.Coverage, o.interrupted = runner.coverage(o.Coverage), ctx.Err()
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
