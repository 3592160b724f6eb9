package bundles

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/gatekeeper"
	"github.com/remit/remit/bundles/internal/spec"
)

// WithExpansions returns a bundle whose Constraints judge what the given Gatekeeper
// ExpansionTemplates generate, in place of its own. It is for the cases of a suite.
func (b *Bundle) WithExpansions(templates ...Object) (*Bundle, error) {
	var objects []map[string]any
	for _, template := range templates {
		objects = append(objects, template)
	}
	expansions, err := gatekeeper.Expansions(objects)
	if err != nil {
		return nil, err
	}
	expanding := b.withRules(nil)
	for _, r := range b.rules {
		with := &rule{Rule: r.Rule, query: r.query, exemptions: r.exemptions, parameters: r.parameters}
		with.expand(expansions)
		expanding.rules = append(expanding.rules, with)
	}
	return expanding, nil
}

// expand gives the expansions to a Constraint. Remit's own rules have pod templates instead.
func (r *rule) expand(expansions []spec.Expansion) {
	if r.Template != "" {
		r.expansions = expansions
	}
}

// expansionsAt lists the expansions whose output the rule judges.
func (r *rule) expansionsAt(stage Stage) (expansions []*spec.Expansion) {
	for i := range r.expansions {
		if r.stage(stage).Expands(&r.expansions[i], r.workloads) {
			expansions = append(expansions, &r.expansions[i])
		}
	}
	return expansions
}

// expandsKind reports whether the rule judges something that is generated from objects of a kind.
func (r *rule) expandsKind(stage Stage, kind spec.Kind) bool {
	return slices.ContainsFunc(r.expansionsAt(stage), func(e *spec.Expansion) bool { return e.From.GroupKind() == kind })
}

// judgeGenerated puts to a rule each object that is generated from the one under review.
func (b *Bundle) judgeGenerated(ctx context.Context, r *rule, req *request, verdict *Verdict) {
	for _, e := range r.expansionsAt(req.Stage) {
		if req.Object == nil || e.From.APIVersion != req.Ref.APIVersion || e.From.Kind != req.Ref.Kind {
			continue
		}
		v := &view{request: req, apiVersion: e.To.APIVersion, kind: e.To.Kind, prefix: e.Path, reads: r.query.Input, expansion: e}
		if v.object = generate(e, req.Object, req.Ref); v.object == nil {
			v.fault = fmt.Errorf("%s cannot expand %s, which has no %s", e.By, req.Ref, strings.Join(e.Path, "."))
		}
		b.judge(ctx, r, v, verdict)
	}
}

// generate names the object as Gatekeeper does, and makes its generator its owner.
func generate(e *spec.Expansion, origin Object, ref ObjectRef) Object {
	object := Object(maps.Clone(origin.fields(e.Path...)))
	if object == nil {
		return nil
	}
	metadata := map[string]any{}
	maps.Copy(metadata, object.anonymous().fields("metadata"))
	metadata["name"] = strings.ToLower(ref.Name) + e.To.Suffix
	if ref.Namespace != "" {
		metadata["namespace"] = ref.Namespace
	}
	if owners, _ := metadata["ownerReferences"].([]any); ref.Name != "" {
		owner := map[string]any{"apiVersion": e.Owner.APIVersion, "kind": e.Owner.Kind, "name": ref.Name + e.Owner.Suffix, "uid": ""}
		metadata["ownerReferences"] = append(slices.Clip(owners), owner)
	}
	object["apiVersion"], object["kind"], object["metadata"] = e.To.APIVersion, e.To.Kind, metadata
	return object
}
