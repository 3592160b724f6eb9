// Package check judges sets of objects against the cluster bundle, before a
// cluster sees them.
//
// [Run] takes one set for each cluster. A set is its own inventory, so a
// NetworkPolicy in one does nothing for a Namespace in another. The work is
// spread over all cores. That affects only which objects a rule that keeps
// running out of time is tried on.
package check

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// Run judges every object. Findings follow the order of the sets and their
// objects, and within an object that of the lines. Exemptions are those that hold
// at now. Unless strict, what only admission would refuse is a warning. The only error is that of ctx.
func Run(ctx context.Context, bundle *bundles.Bundle, sets []*render.Cluster, now time.Time, strict bool) (*report.Result, error) {
	result := &report.Result{Revision: bundle.Info().Revision}
	bundle = bundle.ForOneBatch()
	for _, set := range sets {
		preview := decide.NewPreview(bundle, set, now)
		verdicts, err := decide.Each(ctx, set.Objects, func(o *render.Object) decide.Verdict { return preview.Create(ctx, o.Whole(), strict) })
		if err != nil {
			return nil, err
		}
		findings := 0
		for _, verdict := range verdicts {
			findings += len(verdict.Findings)
		}
		result.Findings = slices.Grow(result.Findings, findings)
		for i, verdict := range verdicts {
			verdict.Record(result, set.Name, set.Objects[i])
		}
	}
	return result, nil
}
