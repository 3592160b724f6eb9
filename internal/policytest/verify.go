package policytest

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/report"
)

// suiteRunner runs suites as gator verify does, with Remit's lint and evaluator.
type suiteRunner struct {
	Options
	fsys   fs.FS
	policy *bundles.Policy // Nil outside a policy directory.
	// compiled is keyed by the files of the template and the Constraint.
	compiled map[[2]string]*pair
	// refusals are the lint's errors that kept tests from running.
	refusals []diag.Problem
}

// pair is a Constraint and its template: a policy, or the lint's errors.
type pair struct {
	policy *bundles.Policy
	errors []diag.Problem
}

// verdict is the status of a test or a case, and the reasons for it.
type verdict struct {
	status  report.Status
	reasons []diag.Fault
}

func failedIf(faults []diag.Fault) verdict {
	if len(faults) > 0 {
		return verdict{report.Failed, faults}
	}
	return verdict{status: report.Passed}
}

func because(status report.Status, format string, args ...any) verdict {
	return verdict{status, []diag.Fault{{Message: fmt.Sprintf(format, args...)}}}
}

func (v verdict) of(name string, at diag.Position) report.Test {
	return report.Test{Name: name, Position: at, Status: v.status, Reasons: v.reasons}
}

// run gives a result for each case, or one for a test that has none.
func (r *suiteRunner) run(ctx context.Context, s suite) []report.Test {
	if len(s.faults) > 0 {
		return []report.Test{failedIf(slices.Compact(s.faults)).of("suite", s.at)}
	}
	if len(s.tests) == 0 {
		return []report.Test{because(report.Skipped, "the suite has no tests").of("suite", s.at)}
	}
	var results []report.Test
	for _, t := range s.tests {
		if ctx.Err() != nil {
			break
		}
		plain, expanding, prepared := r.prepare(t)
		if t.invalid || len(t.cases) == 0 {
			results = append(results, prepared.of(t.name, t.at))
			continue
		}
		for _, c := range t.cases {
			v := prepared
			if c.skip {
				v = because(report.Skipped, "the suite says skip")
			} else if v.status == report.Passed {
				v = failedIf(r.runCase(ctx, plain, expanding, c))
			}
			results = append(results, v.of(t.name+"/"+c.name, c.at))
		}
	}
	return results
}

// prepare loads what a test's cases share: its Constraint, without and with its expansions. They can run if the verdict is a pass.
func (r *suiteRunner) prepare(t suiteTest) (plain, expanding *bundles.Bundle, prepared verdict) {
	switch {
	case t.skip:
		return nil, nil, because(report.Skipped, "the suite says skip")
	case r.policy != nil && t.template.file != "" && r.policy.Excludes(t.template.file):
		return nil, nil, because(report.Skipped, "remit.yaml excludes its template")
	}
	p, faults := r.compile(t)
	if len(faults) > 0 {
		return nil, nil, failedIf(faults)
	}
	beyondSchema := func(e diag.Problem) bool { return e.File != t.constraint.file || e.Rule == "" }
	switch {
	case t.invalid && p.policy != nil:
		return nil, nil, because(report.Failed, "the test says invalid, but the Constraint fits its template's schema")
	case t.invalid && !slices.ContainsFunc(p.errors, beyondSchema):
		return nil, nil, failedIf(nil)
	case p.policy == nil:
		r.refusals = append(r.refusals, p.errors...)
		return nil, nil, verdict{report.Refused, []diag.Fault{{Position: p.errors[0].Position, Message: p.errors[0].Message}}}
	}
	plain = p.policy.Bundle(bundles.GateCluster)
	expanding, faults = r.withExpansions(plain, t.expansion)
	return plain, expanding, failedIf(faults)
}

func (r *suiteRunner) compile(t suiteTest) (*pair, []diag.Fault) {
	key := [2]string{t.template.file, t.constraint.file}
	if p := r.compiled[key]; p != nil {
		return p, nil
	}
	template, templateFaults := r.read(t.template)
	constraint, constraintFaults := r.read(t.constraint)
	if faults := append(templateFaults, constraintFaults...); len(faults) > 0 {
		return nil, faults
	}
	policy, lint := bundles.CompileSuiteTest(template, constraint, r.policy)
	if policy != nil && r.Coverage {
		policy.RecordCoverage()
	}
	if r.compiled == nil {
		r.compiled = map[[2]string]*pair{}
	}
	r.compiled[key] = &pair{policy, slices.DeleteFunc(lint.Problems, func(p diag.Problem) bool { return p.Level != diag.Error })}
	return r.compiled[key], nil
}

func (r *suiteRunner) read(ref reference) (bundles.File, []diag.Fault) {
	fault := diag.Fault{Position: ref.at, Hint: "give a path from the suite's own folder"}
	switch {
	case ref.file == "":
		fault.Message = ref.key + " is missing"
	case r.policy != nil && !fs.ValidPath(ref.file):
		fault.Message, fault.Hint = "the "+ref.key+" lies outside the policy directory", "move it inside: a release is built from that folder alone"
	default:
		raw, err := readFile(r.fsys, ref.file)
		if err == nil {
			return bundles.File{Name: ref.file, Data: raw}, nil
		}
		fault.Message = fmt.Sprintf("the %s %s %s", ref.key, ref.file, fileFault(ref.file, err).Message)
	}
	return bundles.File{}, []diag.Fault{fault}
}

// objects reads a file that must hold at least one object.
func (r *suiteRunner) objects(ref reference) ([]manifests.Item, []diag.Fault) {
	file, faults := r.read(ref)
	if len(faults) > 0 {
		return nil, faults
	}
	read := manifests.ParseFixture(file.Name, file.Data)
	if len(read.Faults)+len(read.Items) == 0 {
		return nil, []diag.Fault{{Position: diag.Position{File: file.Name}, Message: "the file holds no Kubernetes object"}}
	}
	return read.Items, read.Faults
}

func (r *suiteRunner) withExpansions(plain *bundles.Bundle, ref reference) (*bundles.Bundle, []diag.Fault) {
	if ref.file == "" {
		return plain, nil
	}
	items, faults := r.objects(ref)
	var templates []bundles.Object
	for _, item := range items {
		templates = append(templates, item.Object)
	}
	expanding, err := plain.WithExpansions(templates...)
	if err != nil {
		faults = append(faults, diag.Fault{Position: diag.Position{File: ref.file}, Message: err.Error()})
	}
	return expanding, faults
}

func (r *suiteRunner) runCase(ctx context.Context, plain, expanding *bundles.Bundle, c suiteCase) []diag.Fault {
	items, faults := r.objects(c.object)
	if len(items) > 1 {
		faults = append(faults, diag.Fault{
			Position: c.object.at, Message: fmt.Sprintf("%s holds %d objects, and a case judges one", c.object.file, len(items)), Hint: "move the others to a file under inventory",
		})
	}
	inventory := bundles.NewInventory()
	for _, ref := range c.inventory {
		others, more := r.objects(ref)
		faults = append(faults, more...)
		for _, other := range others {
			inventory.Put(other.Object)
		}
	}
	if faults = append(faults, c.faults...); len(faults) > 0 {
		return faults
	}
	bundle, review := expanding, items[0].Review()
	if items[0].Request != nil {
		bundle = plain // Gator expands no AdmissionReview.
	}
	bundle, err := r.debugged(bundle, c.at)
	if err != nil {
		return []diag.Fault{{Message: err.Error()}}
	}
	review.Inventory, review.RuleBudget = inventory, r.Budget
	var messages []string
	for _, f := range bundle.Review(ctx, review).Findings {
		// A rule's error is no violation, and satisfies no assertion.
		if f.Failed {
			return []diag.Fault{{Position: items[0].Locate(nil), Message: fmt.Sprintf("%s: %s", f.Object, f.Message)}}
		}
		messages = append(messages, f.Message)
	}
	for _, a := range c.assertions {
		faults = append(faults, a.check(messages)...)
	}
	return faults
}

// coverage adds the suites' runs to what is known. A line is missed if every run missed it.
func (r *suiteRunner) coverage(known []bundles.FileCoverage) []bundles.FileCoverage {
	for _, p := range r.compiled {
		if p.policy != nil {
			known = append(known, p.policy.Coverage()...)
		}
	}
	files := map[string]bundles.FileCoverage{}
	for _, c := range known {
		if before, seen := files[c.File]; seen {
			c.Total = max(c.Total, before.Total)
			c.Missed = slices.DeleteFunc(c.Missed, func(line int) bool { return !slices.Contains(before.Missed, line) })
			c.Covered = c.Total - len(c.Missed)
		}
		files[c.File] = c
	}
	var merged []bundles.FileCoverage
	for _, name := range slices.Sorted(maps.Keys(files)) {
		merged = append(merged, files[name])
	}
	return merged
}
