package decide

import (
	"context"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
)

// invalidObject is the rule of a finding about an object that the API server would refuse before it asks any rule.
const invalidObject = "invalid-object"

// asAdmitted gives a review of manifests as the API server would send it.
func asAdmitted(review bundles.Review) bundles.Review {
	review.Object, review.OldObject = manifests.AsAdmitted(review.Object), manifests.AsAdmitted(review.OldObject)
	return review
}

// addAsWritten adds what conftest's rules find in a manifest before the API server has changed it.
// They were written for files, and may look for a null, which admission never sees.
func (p *Preview) addAsWritten(ctx context.Context, v *Verdict, review bundles.Review) {
	if !p.hasConftestRules || manifests.IsAsAdmitted(review.Object) {
		return
	}
	review.Stage, review.Now = bundles.StageCheck, p.now
	written := p.judge.ask(ctx, review)
	written.drop(func(f Finding) bool {
		// A finding that both forms have is listed once, although its offending value differs by the null.
		isFound := slices.ContainsFunc(v.Findings, func(had Finding) bool { return had.SameField(f) && had.Message == f.Message })
		return isFound || !p.judge.rules[f.Rule].Conftest
	})
	v.add(written)
}

// addFlaw refuses an object that would pass only because the rules cannot see what it is meant to run.
// A flaw that its earlier form had, if it has one, is not this change's doing.
func (p *Preview) addFlaw(v *Verdict, earlier, o *rendered.Object) {
	flaw := p.flawOf(o)
	// An object without any containers that a rule refuses is no pass as it is.
	if flaw == nil || flaw.Absent && v.Denied() {
		return
	}
	f := bundles.Finding{
		Rule: invalidObject, Enforcement: bundles.Deny, Message: flaw.Message, Fix: flaw.Fix,
		Object: o.Value.Ref(), Path: flaw.Path, Field: bundles.FieldName(flaw.Path),
	}
	found := identify(o.Value, []bundles.Finding{f})
	if had := p.flawOf(earlier); had != nil && had.Message == flaw.Message {
		found[0].Allowance = api.AllowedExisting
	}
	v.Findings = append(v.Findings, found...)
}

func (p *Preview) flawOf(o *rendered.Object) *manifests.Flaw {
	if o == nil || o.Request != nil {
		return nil
	}
	_, template, _ := p.judge.Bundle.PodTemplate(o.Value)
	if flaw := manifests.FindFlaw(o.Value, template); flaw != nil && !isUnknown(o, flaw.Path) {
		return flaw
	}
	return nil
}

// isUnknown reports whether a field, or one that holds it, has a value that is not in the repository.
func isUnknown(o *rendered.Object, field []string) bool {
	return slices.ContainsFunc(o.Unknown, func(path []string) bool { return nested.Within(field, path) })
}
