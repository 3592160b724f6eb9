package bundles

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/nested"
)

// Review judges one object by the cluster bundle. A rule that raises an error,
// or is stopped by ctx or its budget, gives a finding marked Failed and does
// not keep the others from running.
func (b *Bundle) Review(ctx context.Context, review Review) Verdict {
	if b.info.Gate != GateCluster {
		return misuse("an object was given to the forge bundle", "Review objects with the cluster bundle.")
	}
	if review.Object == nil && review.OldObject == nil {
		return misuse("the review holds no object", "Give the object, or the old object of a DELETE.")
	}
	req := b.newRequest(review)
	p := b.planFor(review.Stage, req.Ref.kind())
	own := &view{request: req, apiVersion: req.Ref.APIVersion, kind: req.Ref.Kind, object: req.Object, old: req.OldObject, reads: p.ownReads}
	var verdict Verdict
	for _, r := range p.own {
		b.judge(ctx, r, own, &verdict)
	}
	if len(p.template) > 0 {
		prefix := spec.TemplatePath(req.Ref.kind(), b.settings.Workloads)
		pod := &view{request: req, apiVersion: "v1", kind: "Pod", object: podAt(req.Object, prefix), old: podAt(req.OldObject, prefix), prefix: prefix, reads: p.templateReads}
		for _, r := range p.template {
			if pod.object != nil || req.Object == nil && pod.old != nil {
				b.judge(ctx, r, pod, &verdict)
			}
		}
	}
	for _, r := range p.generated {
		b.judgeGenerated(ctx, r, req, &verdict)
	}
	b.debug.notJudged(req, p)
	verdict.hideSecrets(req.Object, req.OldObject)
	verdict.sort()
	return verdict
}

func misuse(message, fix string) Verdict {
	return Verdict{Findings: []Finding{{Rule: "remit", Enforcement: Deny, Message: message, Fix: fix, Failed: true}}}
}

// request is a review with its gaps filled in and all identity removed.
type request struct {
	Review
	place spec.Place
}

func (b *Bundle) newRequest(r Review) *request {
	own := r.Object.Ref()
	if r.Object == nil {
		own = r.OldObject.Ref()
	}
	r.Ref = ObjectRef{cmp.Or(r.Ref.APIVersion, own.APIVersion), cmp.Or(r.Ref.Kind, own.Kind), cmp.Or(r.Ref.Namespace, own.Namespace), cmp.Or(r.Ref.Name, own.Name)}
	if r.Ref.isNamespace() {
		r.Ref.Namespace = ""
	}
	if r.Ref.Namespace == "" {
		r.NamespaceObject = nil
	} else if r.NamespaceObject == nil {
		r.NamespaceObject = r.Inventory.namespace(r.Ref.Namespace)
	}
	r.Operation = cmp.Or(r.Operation, "CREATE")
	r.Object, r.OldObject, r.NamespaceObject = r.Object.anonymous(), r.OldObject.anonymous(), r.NamespaceObject.anonymous()
	req := &request{Review: r, place: spec.Place{Cluster: b.settings.Cluster(r.Cluster), Namespace: r.Ref.home()}}
	for _, path := range r.Unknown {
		if isMetadata(path, "namespace") || r.Ref.isNamespace() && isMetadata(path, "name") {
			req.place.Namespace = ""
		}
	}
	return req
}

func (b *Bundle) judge(ctx context.Context, r *rule, v *view, verdict *Verdict) {
	s := r.settingAt(v.Stage, v.place)
	if !s.enforcement.runs(v.Stage) || !slices.Contains(r.stage(v.Stage).Operations, v.Operation) {
		b.debug.notRun(r, v, s)
		return
	}
	implied := ""
	if v.expansion != nil {
		implied, s.enforcement = "[Implied by "+v.expansion.By+"] ", cmp.Or(Enforcement(v.expansion.Enforcement), s.enforcement)
		if !s.enforcement.runs(v.Stage) {
			return
		}
	}
	base := Finding{Rule: r.ID, Enforcement: s.enforcement, Fix: r.Fix, Object: v.Ref}
	if v.fault != nil {
		v.record(r, base, base.each(nil, v.fault, v.prefix, nil), nil, nil, verdict)
		return
	}
	unknownToMatch, unknown := v.unknownTo(r)
	note := ""
	if r.Match != nil && len(unknownToMatch) == 0 {
		matches, assumed := v.matches(r.Match)
		if !matches {
			b.debug.note(r, v.String(), "its match does not select the object")
			return
		}
		if assumed {
			note = fmt.Sprintf(" (Namespace %s was not given, so the Constraint's namespaceSelector is taken to match)", v.Ref.Namespace)
		}
	}
	reword := func(message string) string { return implied + message + note }
	var findings, fromAbsence []Finding
	if len(unknownToMatch) == 0 {
		call := engine.Call{
			Query: r.query, Input: v.inputFor(r), Parameters: s.parameters, Inventory: v.Inventory.engine(),
			Budget: v.RuleBudget, NoCache: v.NoCache, Tracer: b.tracer,
		}
		violations, err := b.evaluate(ctx, call, v, overrunClass{rule: r, stage: v.Stage, enforcement: s.enforcement, unknown: len(unknown) > 0})
		findings = base.each(violations, err, v.prefix, reword)
		if !errors.Is(err, errNotRun) {
			b.debug.reviewed(ctx, r, v, s)
		}
		if v.InventoryIncomplete && len(violations) > 0 && r.query.Data.Child("inventory") != nil {
			// A finding that goes away with the inventory rests on an object that is there.
			call.Inventory = nil
			violations, _ = b.engine.Eval(ctx, call)
			fromAbsence = base.each(violations, nil, v.prefix, reword)
		}
	}
	if unknown = append(unknownToMatch, unknown...); len(findings)+len(unknown) > 0 {
		v.record(r, base, findings, fromAbsence, unknown, verdict)
	}
}

// exemption returns the exemption from a rule that names the object or an owner of it, and whether that holds.
func (v *view) exemption(r *rule) (exemption *Exemption, holds bool) {
	refs := []ObjectRef{v.Ref}
	for _, owner := range v.Owners {
		refs = append(refs, owner.Ref())
	}
	return r.exemption(v.place, v.Now, refs...)
}

// record files a rule's findings under the right heading. Those in fromAbsence may be due to an object that the inventory lacks.
func (v *view) record(r *rule, base Finding, findings, fromAbsence []Finding, unknown [][]string, verdict *Verdict) {
	exemption, exempt := v.exemption(r)
	for _, f := range findings {
		f.Exemption = exemption
		switch {
		case len(unknown) > 0 && f.mayStemFrom(unknown, v.prefix):
		case exempt:
			verdict.Exempted = append(verdict.Exempted, f)
		case slices.ContainsFunc(fromAbsence, func(other Finding) bool { return compareFindings(f, other) == 0 }):
			f.Message = "the rule looks for other objects, which may be in a source that was not rendered; without them it says: " + f.Message
			verdict.Unchecked = append(verdict.Unchecked, f)
		default:
			verdict.Findings = append(verdict.Findings, f)
		}
	}
	if len(unknown) > 0 && !exempt {
		f := base.at(unknown[0])
		f.Message = "the value of " + f.Field + " is not known before it is applied"
		if len(unknown) > 1 {
			f.Message += fmt.Sprintf(", nor are %d more that the rule reads", len(unknown)-1)
		}
		verdict.Unchecked = append(verdict.Unchecked, f)
	}
}

// mayStemFrom reports whether a finding could be about a placeholder rather
// than the real value: it lies on the path to one, or does not say where it lies.
func (f *Finding) mayStemFrom(unknown [][]string, prefix []string) bool {
	return f.Failed || len(f.Path) == len(prefix) || slices.ContainsFunc(unknown, func(path []string) bool { return nested.Overlap(path, f.Path) })
}
