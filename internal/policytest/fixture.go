package policytest

import (
	"cmp"
	"context"
	"fmt"
	"io/fs"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/yamldoc"
)

func runFixtures(ctx context.Context, fsys fs.FS, policy *bundles.Policy, opts Options) []report.Test {
	var tests []report.Test
	cluster := policy.Bundle(bundles.GateCluster)
	isolated := map[string]*bundles.Bundle{}
	for _, fixture := range policy.Fixtures() {
		if isolated[fixture.Rule] == nil {
			isolated[fixture.Rule] = cluster.Isolate(fixture.Rule)
		}
		test := report.Test{Name: "fixture of " + fixture.Rule, Position: diag.Position{File: fixture.File}, Status: report.Passed}
		var objects int
		switch objects, test.Reasons = runFixture(ctx, fsys, fixture.File, isolated[fixture.Rule], opts); {
		case len(test.Reasons) > 0:
			test.Status = report.Failed
		case objects == 0:
			test.Status, test.Reasons = report.Skipped, []diag.Fault{{Message: "the file holds no Kubernetes object"}}
		}
		tests = append(tests, test)
	}
	return tests
}

// runFixture judges a file's objects as one set, and compares the findings with its want comments.
func runFixture(ctx context.Context, fsys fs.FS, file string, rule *bundles.Bundle, opts Options) (objects int, faults []diag.Fault) {
	raw, err := fs.ReadFile(fsys, file)
	if err != nil {
		return 0, []diag.Fault{{Message: err.Error()}}
	}
	read := manifests.ParseFixture(file, raw)
	text, _ := yamldoc.Text(raw) // Any error is among read's faults.
	wants, faults := parseWants(file, text)
	if faults = append(read.Faults, faults...); len(faults) > 0 {
		return 0, faults
	}
	if rule, err = opts.debugged(rule, diag.Position{File: file}); err != nil {
		return 0, []diag.Fault{{Message: err.Error()}}
	}
	cluster, result := &rendered.Cluster{}, &report.Result{}
	for i := range read.Items {
		item := &read.Items[i]
		cluster.Objects = append(cluster.Objects, &rendered.Object{Value: item.Object, Request: item.Request, Locate: rendered.Item(item)})
	}
	for i, verdict := range decide.Fixture(ctx, rule, cluster, opts.Budget) {
		verdict.Record(result, "", cluster.Objects[i])
		faults = append(faults, checkPatches(ctx, rule, cluster.Objects, i, verdict.Findings, opts)...)
	}
	faults = append(faults, compare(wants, result.Findings)...)
	for _, f := range result.Unchecked {
		faults = append(faults, diag.Fault{Position: f.Position, Message: "not checked: " + f.Message})
	}
	slices.SortStableFunc(faults, func(a, b diag.Fault) int { return a.Line - b.Line })
	return result.Checked, faults
}

// compare pairs each want with a finding of its own, and reports what is left on either side.
func compare(wants []want, findings []report.Finding) []diag.Fault {
	onLine := map[int][]int{}
	for i, f := range findings {
		onLine[f.Line] = append(onLine[f.Line], i)
	}
	// A loose pattern must not keep the finding that a strict one needs, so a
	// want that holds one is asked to take another.
	holder := map[int]int{}
	var claim func(w int, tried map[int]bool) bool
	claim = func(w int, tried map[int]bool) bool {
		for _, f := range onLine[wants[w].Line] {
			if tried[f] || !wants[w].matches(findings[f]) {
				continue
			}
			tried[f] = true
			if other, held := holder[f]; !held || claim(other, tried) {
				holder[f] = w
				return true
			}
		}
		return false
	}
	var faults []diag.Fault
	for w, want := range wants {
		if !claim(w, map[int]bool{}) {
			faults = append(faults, diag.Fault{Position: want.Position, Message: "missing finding: " + want.String()})
		}
	}
	for i, f := range findings {
		if _, held := holder[i]; held {
			continue
		}
		subject := cmp.Or(f.Object.String(), "the pull request")
		fault := diag.Fault{Position: f.Position, Message: fmt.Sprintf("unexpected finding for %s: %s", subject, f.Message)}
		if f.Failed {
			fault.Message = fmt.Sprintf("the rule could not judge %s: %s", subject, f.Message)
		}
		faults = append(faults, fault)
	}
	return faults
}
