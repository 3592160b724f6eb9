package bundles

import (
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
)

// maxPlans is far more than the kinds of a real cluster, at each of the stages.
const maxPlans = 4096

// plan lists the rules that judge one kind at one stage, and all that they can read.
type plan struct {
	own, template, generated []*rule
	ownReads, templateReads  *readset.Tree
}

type planKey struct {
	Stage
	spec.Kind
}

func (b *Bundle) planFor(stage Stage, kind spec.Kind) *plan {
	key := planKey{stage, kind}
	known, _ := b.plans.Load(key)
	if p, ok := known.(*plan); ok {
		return p
	}
	p := b.newPlan(stage, kind)
	// Callers choose the kinds, so neither their number nor their length may decide what is kept.
	const longestName = 253 + 63 // Kubernetes' limits on a group and a kind.
	if len(kind.Group)+len(kind.Kind) > longestName {
		return p
	}
	if b.planCount.Add(1) > maxPlans {
		b.plans.Clear()
		b.planCount.Store(1)
	}
	b.plans.Store(key, p)
	return p
}

func (b *Bundle) newPlan(stage Stage, kind spec.Kind) *plan {
	p := &plan{}
	for _, r := range b.rules {
		if !r.runsAt(stage) {
			continue
		}
		if r.stage(stage).Judges(kind) {
			p.own, p.ownReads = append(p.own, r), readset.Union(p.ownReads, r.query.Input)
		}
		if r.stage(stage).JudgesTemplate(kind, b.settings.Workloads) {
			p.template, p.templateReads = append(p.template, r), readset.Union(p.templateReads, r.query.Input)
		}
		if r.expandsKind(stage, kind) {
			p.generated = append(p.generated, r)
		}
	}
	return p
}
