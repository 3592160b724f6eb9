package bundles

import (
	"cmp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles/internal/engine"
	"github.com/remit/remit/bundles/internal/readset"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/nested"
)

// view is an object as some rules see it: itself, or the Pod that it would create.
type view struct {
	*request
	apiVersion, kind string
	object, old      Object
	// prefix leads from the object under review to the one in view.
	prefix []string
	reads  *readset.Tree
	// expansion generated the object, if it is set. Fault says why it could not.
	expansion *spec.Expansion
	fault     error

	input, deleteInput *engine.Input
}

// inputFor returns the rule's input. Only what is listed here reaches a rule.
func (v *view) inputFor(r *rule) *engine.Input {
	slot := &v.input
	object, deleted := v.shownTo(r)
	if deleted {
		slot = &v.deleteInput
	}
	if *slot != nil {
		return *slot
	}
	*slot = engine.NewInput(v.fields(object), v.reads)
	return *slot
}

// fields is the input less its parameters.
func (v *view) fields(object Object) map[string]any {
	group, version, grouped := strings.Cut(v.apiVersion, "/")
	if !grouped {
		group, version = "", v.apiVersion
	}
	name, operation := v.Ref.Name, v.Operation
	if v.expansion != nil { // Whatever happens to its generator, it is a new object.
		name, operation = object.Ref().Name, "CREATE"
	}
	kind := map[string]any{"group": group, "version": version, "kind": v.kind}
	review := map[string]any{"object": object.orNull(), "oldObject": v.old.orNull(), "operation": operation, "kind": kind, "requestKind": kind}
	for _, field := range [][2]string{{"name", name}, {"namespace", v.Ref.home()}, {"subResource", v.SubResource}, {"requestSubResource", v.SubResource}} {
		if field[1] != "" {
			review[field[0]] = field[1]
		}
	}
	if v.NamespaceObject != nil {
		review["namespaceObject"] = map[string]any(v.NamespaceObject)
	}
	return map[string]any{"review": review}
}

// shownTo gives the object in a rule's input. Gatekeeper shows a template the one that is being deleted.
func (v *view) shownTo(r *rule) (object Object, deleted bool) {
	if r.Template != "" && v.Operation == "DELETE" {
		return v.old, true
	}
	return v.object, false
}

func (o Object) orNull() any {
	if o == nil {
		return nil
	}
	return map[string]any(o)
}

// matches applies a Constraint's spec.match. It is enough that the old object
// matches, or an update could slip out by dropping a label.
func (v *view) matches(m *spec.Match) (matches, assumed bool) {
	for _, o := range []Object{v.object, v.old} {
		if o == nil {
			continue
		}
		c := spec.Candidate{
			Name: o.Text("metadata", "name"), GenerateName: o.Text("metadata", "generateName"),
			Namespace: v.Ref.home(), IsNamespace: v.Ref.isNamespace(), Generated: v.Generated || v.prefix != nil, Labels: o.fields("metadata", "labels"),
			NamespaceLabels: v.NamespaceObject.fields("metadata", "labels"), NamespaceKnown: v.NamespaceObject != nil,
		}
		if m.Selects(&c) {
			return true, m.Assumes(&c)
		}
	}
	return false, false
}

// unknownTo returns the unknown values that a rule depends on, as paths in the object under review.
func (v *view) unknownTo(r *rule) (inMatch, inRule [][]string) {
	for _, path := range v.Unknown {
		seen, ok := v.pathInView(path)
		switch {
		case !ok:
		case r.Match != nil && r.Match.Reads(seen):
			inMatch = append(inMatch, path)
		case readsValue(r.query.Input.Child("review"), seen):
			inRule = append(inRule, path)
		}
	}
	return inMatch, inRule
}

func (v *view) pathInView(path []string) ([]string, bool) {
	if nested.Overlap(path, v.prefix) {
		return path[min(len(path), len(v.prefix)):], true
	}
	return path, isMetadata(path, "name") || isMetadata(path, "namespace")
}

func isMetadata(path []string, key string) bool { return slices.Equal(path, []string{"metadata", key}) }

func readsValue(review *readset.Tree, path []string) bool {
	tree := review.Child("object")
	for _, key := range path {
		tree = tree.Child(key)
	}
	return tree != nil || isMetadata(path, "name") && review.Child("name") != nil ||
		isMetadata(path, "namespace") && cmp.Or(review.Child("namespace"), review.Child("namespaceObject")) != nil
}
