package units

import (
	"context"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

const (
	heldBack     = " The rest of this Kustomization is held back."
	forcedEffect = "Under force: true, Flux deletes an object that it cannot update in place before it asks whether the replacement is allowed." + heldBack
	goneEffect   = "Flux had applied the object, and cannot put it back while the write is refused." + heldBack
	unseenEffect = "This Kustomization has force: true, so Flux may have deleted the object in order to replace it. The agent could not look." + heldBack
	// maxLookedFor bounds how many of a forcing Kustomization's objects are looked for after each attempt.
	maxLookedFor = 200
	// maxAncestors is far more units than apply one another in any cluster.
	maxAncestors = 16
)

// completeRefusal adds to a refusal what the unit's status does not show, and takes out what it must not.
func (d *Directory) completeRefusal(ctx context.Context, unit bundles.Object, event *api.UnitEvent) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	if takesSecrets(unit) || d.FedBySecrets(ctx, unit) {
		for i := range event.Denials {
			event.Denials[i].Violations = denial.Withhold(event.Denials[i].Violations)
		}
	}
	if unit.Text("kind") == api.KindKustomization && event.Reason != pruneFailed {
		d.findGone(ctx, unit, event)
	}
}

// FedBySecrets reports whether a reconciler may have put a Secret's values into the object: its unit
// takes variables or Helm values from one, or a unit above that does. It is true if a unit cannot be read.
func (d *Directory) FedBySecrets(ctx context.Context, object bundles.Object) bool {
	for range maxAncestors {
		unit, err := d.applier(ctx, object)
		switch {
		case err != nil || takesSecrets(unit):
			return true
		case unit == nil: // One that Flux has marked came from a unit that is gone, or is in another cluster.
			return markedByFlux(object)
		case unit.Ref() == object.Ref():
			return false
		}
		object = unit
	}
	return true
}

func takesSecrets(unit bundles.Object) bool {
	sources := slices.Concat(workload.Items(unit, "spec", "postBuild", "substituteFrom"), workload.Items(unit, "spec", "valuesFrom"))
	return slices.ContainsFunc(sources, func(source bundles.Object) bool { return source.Text("kind") == "Secret" })
}

// findGone looks for the refused objects that Flux had applied before. Under force it looks for
// all the others too, since one refusal keeps Flux from replacing any object that it has deleted.
func (d *Directory) findGone(ctx context.Context, unit bundles.Object, event *api.UnitEvent) {
	forcing := workload.At(unit, "spec", "force") == true
	var refused, others []bundles.ObjectRef
	for _, ref := range inventory(unit) {
		switch {
		case slices.ContainsFunc(event.Denials, func(denied api.UnitDenial) bool { return denied.Object.String() == ref.String() }):
			refused = append(refused, ref)
		case forcing && ref.Kind != "Job": // A finished Job may remove itself.
			others = append(others, ref)
		}
	}
	unseen, unreadable := false, map[string]bool{}
	for i, ref := range append(refused, others[:min(len(others), maxLookedFor)]...) {
		resource, served := d.Catalog().Find(schema.GroupKind{Group: ref.Group(), Kind: ref.Kind})
		// The objects of a unit with a destination are not in this cluster.
		if served && !unreadable[ref.Kind] && event.Unit.Destination == "" {
			found, err := d.Select(ctx, resource.GroupVersionResource, ref.Namespace, fields.OneTermEqualSelector("metadata.name", ref.Name).String())
			if err == nil && len(found) == 0 && len(event.Gone) < maxListed {
				event.Gone = append(event.Gone, ref)
			}
			if err == nil {
				continue
			}
		}
		unreadable[ref.Kind], unseen = true, unseen || i < len(refused)
	}
	switch {
	case len(event.Gone) > 0 && forcing:
		event.Effect = forcedEffect
	case len(event.Gone) > 0:
		event.Effect = goneEffect
	case unseen && forcing:
		event.Effect = unseenEffect
	}
}

// inventory lists what a Kustomization has applied. An id is NAMESPACE_NAME_GROUP_KIND, with "__" for a colon in the name.
func inventory(unit bundles.Object) (refs []bundles.ObjectRef) {
	for _, entry := range workload.Items(unit, "status", "inventory", "entries") {
		parts := strings.Split(entry.Text("id"), "_")
		if n := len(parts); n >= 4 {
			refs = append(refs, bundles.ObjectRef{
				APIVersion: strings.TrimPrefix(parts[n-2]+"/"+entry.Text("v"), "/"), Kind: parts[n-1],
				Namespace: parts[0], Name: strings.ReplaceAll(strings.Join(parts[1:n-2], "_"), "__", ":"),
			})
		}
	}
	return refs
}
