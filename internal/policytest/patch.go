package policytest

import (
	"context"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/fix"
	"github.com/remit/remit/internal/render/rendered"
)

// checkPatches applies each patch that a rule offers for one of a fixture's objects, and judges the outcome.
func checkPatches(ctx context.Context, rule *bundles.Bundle, objects []*rendered.Object, i int, findings []decide.Finding, opts Options) (faults []diag.Fault) {
	for _, f := range findings {
		if len(f.Patch) == 0 {
			continue
		}
		value, created, err := fix.Apply(objects[i].Value, f.Patch)
		if err != nil {
			faults = append(faults, diag.Fault{Position: objects[i].Locate(f.Path...), Message: "the rule's patch is wrong: " + err.Error()})
			continue
		}
		patched := &rendered.Cluster{Objects: []*rendered.Object{{Value: value, Request: objects[i].Request}}, Context: slices.Delete(slices.Clone(objects), i, i+1)}
		for _, o := range created {
			patched.Context = append(patched.Context, &rendered.Object{Value: o})
		}
		if left := decide.Fixture(ctx, rule, patched, opts.Budget)[0].Findings; len(left) >= len(findings) {
			faults = append(faults, diag.Fault{Position: objects[i].Locate(f.Path...), Message: "the rule's patch does not end the finding, or brings another: " + f.Message})
		}
	}
	return faults
}
