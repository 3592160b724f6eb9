package fix

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/workload"
)

var errNoEffect = errors.New("no edit at the place that sets the value ends the finding")

// key tells an object from its namesakes in other overlays. It leaves out the
// cluster, whose name can depend on how much of the repository was rendered.
type key struct {
	root         string
	unit, object bundles.ObjectRef
	// twin counts the earlier objects that agree in all the rest.
	twin int
}

// index holds a rendering's objects by key, and the keys in their order.
type index struct {
	keys     []key
	subjects map[key]Subject
	keyOf    map[*rendered.Object]key
}

func newIndex(subjects []Subject) index {
	x := index{subjects: map[key]Subject{}, keyOf: map[*rendered.Object]key{}}
	for _, s := range subjects {
		k := key{object: s.Value.Ref()}
		for root := s.Root; root != nil; root = root.Parent {
			k.root, k.unit = k.root+" "+root.Path, s.Root.Unit
		}
		for x.subjects[k].Object != nil {
			k.twin++
		}
		x.keys, x.subjects[k], x.keyOf[s.Object] = append(x.keys, k), s, k
	}
	return x
}

// changed lists the objects that differ between two renderings, or that only one of them has.
func changed(before, after index) (keys []key) {
	for _, k := range before.keys {
		if now := after.subjects[k]; now.Object == nil || !reflect.DeepEqual(now.Value, before.subjects[k].Value) {
			keys = append(keys, k)
		}
	}
	return append(keys, slices.DeleteFunc(slices.Clone(after.keys), func(k key) bool { return before.subjects[k].Object != nil })...)
}

func describe(k key, renderings ...index) string {
	for _, x := range renderings {
		if s := x.subjects[k]; s.Object != nil && s.Root != nil {
			return k.object.String() + " of " + cmp.Or(s.Root.Path, s.Root.Unit.String()) + inCluster(s.Cluster)
		}
	}
	return k.object.String()
}

func describeChanges(was, is index) (lines []string) {
	for _, k := range changed(was, is) {
		verb := "changes "
		if was.subjects[k].Object == nil {
			verb = "creates "
		} else if is.subjects[k].Object == nil {
			verb = "deletes "
		}
		lines = append(lines, verb+describe(k, was, is))
	}
	return lines
}

func inCluster(name string) string {
	if name == "" {
		return ""
	}
	return " (cluster " + name + ")"
}

// prove gives the objection to an edit that was meant to apply the targets' patches, or nil.
func prove(before, after *State, targets []*target) error {
	was, is := newIndex(before.Judged), newIndex(after.Judged)
	ended := map[key][]decide.Finding{}
	for _, t := range targets {
		ended[was.keyOf[t.Object]] = append(ended[was.keyOf[t.Object]], t.finding)
	}
	if err := cmp.Or(stillBuilds(before, after), findingsEnd(was, is, ended), onlyPatched(was, is, was, ended)); err != nil || before.Whole == nil {
		return err
	}
	return onlyPatched(newIndex(before.Whole), newIndex(after.Whole), was, ended)
}

func stillBuilds(before, after *State) error {
	for _, problem := range after.Problems {
		if !slices.Contains(before.Problems, problem) {
			return fmt.Errorf("%w: afterwards, %s", errNoEffect, problem)
		}
	}
	return nil
}

// findingsEnd checks that each object has no finding but those that it had and was not meant to lose.
func findingsEnd(was, is index, ended map[key][]decide.Finding) (objection error) {
	for _, k := range is.keys {
		had, has := was.subjects[k].Verdict, is.subjects[k].Verdict
		allowed := slices.Concat(had.Findings, had.Unchecked)
		take := func(f decide.Finding) bool {
			i := slices.IndexFunc(allowed, f.SameField)
			if i >= 0 {
				allowed = slices.Delete(allowed, i, i+1)
			}
			return i >= 0
		}
		for _, f := range ended[k] {
			take(f)
		}
		for _, f := range slices.Concat(has.Findings, has.Unchecked) {
			switch {
			case take(f):
			case slices.ContainsFunc(ended[k], f.SameField):
				return errNoEffect
			case objection == nil:
				objection = fmt.Errorf("%s would then have a new finding of rule %s", describe(k, is), f.Rule)
			}
		}
	}
	return objection
}

// onlyPatched checks that each patch changes its one object as it says, and that nothing else changes but the unit that holds the value.
// The keys of ended belong to judged, which may be a smaller rendering than was and is.
func onlyPatched(was, is, judged index, ended map[key][]decide.Finding) error {
	left := changed(was, is)
	take := func(fits func(k key) bool) bool {
		i := slices.IndexFunc(left, fits)
		if i >= 0 {
			left = slices.Delete(left, i, i+1)
		}
		return i >= 0
	}
	var patched []Subject
	var objection error
	for _, target := range judged.keys {
		var patch []bundles.PatchOperation
		for _, f := range ended[target] {
			patch = append(patch, f.Patch...)
		}
		if patch == nil {
			continue
		}
		_, created, err := Apply(judged.subjects[target].Value, patch)
		if err != nil {
			return fmt.Errorf("the patches for %s do not go together: %w", target.object, err)
		}
		for _, made := range created {
			take(func(k key) bool { return was.subjects[k].Object == nil && isAsCreated(is.subjects[k].Value, made) })
		}
		take(func(k key) bool {
			// A folder that is rendered alone can give its objects other keys than the whole repository does.
			old, now := was.subjects[k], is.subjects[k]
			standsFor := k == target || was.subjects[target].Object == nil && k.object.Kind == target.object.Kind
			if !standsFor || old.Object == nil || now.Object == nil || !isAsPatched(old.Value, now.Value, patch) {
				return false
			}
			patched = append(patched, old)
			return true
		})
		if slices.Contains(left, target) && objection == nil {
			objection = fmt.Errorf("the edit would change more of %s than the rule's patch does", target.object)
		}
	}
	left = slices.DeleteFunc(left, func(k key) bool {
		return is.subjects[k].Object != nil && slices.ContainsFunc(patched, func(s Subject) bool { return feeds(was.subjects[k], s) })
	})
	if objection == nil && len(left) > 0 {
		return fmt.Errorf("the edit would also change %s", describe(left[0], was, is))
	}
	return objection
}

// defines reports whether an object is the Kustomization, HelmRelease or Application that applies a root.
func defines(unit Subject, root *rendered.Root) bool {
	sameParent := root.Parent == nil || unit.Root == nil || unit.Root.Path == root.Parent.Path && unit.Root.Unit == root.Parent.Unit
	return root.Unit.Kind != "" && unit.Value.Ref() == root.Unit && sameParent
}

// feeds reports whether an object is one of the units above another, or a ConfigMap that one of them reads.
// Whatever else such an object feeds is compared in its own right.
func feeds(feeder, fed Subject) bool {
	if feeder.Object == nil {
		return false
	}
	ref := feeder.Value.Ref()
	for root := fed.Root; root != nil; root = root.Parent {
		if defines(feeder, root) {
			return true
		}
		if root.Definition != nil && ref.Kind == "ConfigMap" && ref.Namespace == root.Unit.Namespace &&
			strings.Contains(asJSON(root.Definition.Value["spec"]), strconv.Quote(ref.Name)) {
			return true
		}
	}
	return false
}

func asJSON(value any) string {
	text, _ := json.Marshal(value) // It was decoded from JSON or YAML.
	return string(text)
}

// optional lists the mappings for which Kubernetes takes empty and absent to mean the same. A selector is not among them.
var optional = []string{"securityContext", "capabilities", "resources", "requests", "limits", "labels", "annotations"}

// isAsPatched reports whether now is what the patch makes of old. A removed field may read false or null instead, as a chart often writes it.
func isAsPatched(old, now bundles.Object, patch []bundles.PatchOperation) bool {
	want, _, err := Apply(old, patch)
	if err != nil {
		return false
	}
	for _, o := range patch {
		if o.Op != opRemove {
			continue
		}
		for _, object := range []*bundles.Object{&want, &now} {
			for n := len(o.Path); n > 0; n-- {
				value, depth := nested.Reach(map[string]any(*object), o.Path[:n])
				isUnset := n == len(o.Path) && (value == nil || value == false)
				isEmpty := n < len(o.Path) && slices.Contains(optional, o.Path[n-1]) && len(nested.Map(value)) == 0
				if depth == n && (isUnset || isEmpty) {
					*object = without(*object, o.Path[:n])
				}
			}
		}
	}
	return asJSON(want) == asJSON(now)
}

// isAsCreated allows for the labels and annotations that a build adds to every object.
func isAsCreated(now, made bundles.Object) bool {
	return workload.Retains(now["metadata"], made["metadata"]) &&
		asJSON(nested.With(now, nil, "metadata")) == asJSON(nested.With(made, nil, "metadata"))
}

// ProveRevert gives the objection to a revert, or else the objects that it changes. Parent and guilty are the states
// around the commit that is undone, and tip and reverted those around the revert. The findings that wanted picks must end.
func ProveRevert(parent, guilty, tip, reverted *State, wanted func(Subject, decide.Finding) bool) (objects []string, objection error) {
	was, is := newIndex(tip.Judged), newIndex(reverted.Judged)
	ended := map[key][]decide.Finding{}
	for k, s := range was.subjects {
		ended[k] = slices.DeleteFunc(slices.Clone(s.Verdict.Findings), func(f decide.Finding) bool { return !wanted(s, f) })
	}
	// An object that the revert brings back, as it undoes a rename or a deletion, may bring back the findings that it had.
	earlier := newIndex(parent.Judged)
	baseline := index{subjects: map[key]Subject{}}
	for _, k := range is.keys {
		if baseline.subjects[k] = was.subjects[k]; was.subjects[k].Object == nil {
			baseline.subjects[k] = earlier.subjects[k]
		}
	}
	switch err := cmp.Or(stillBuilds(tip, reverted), findingsEnd(baseline, is, ended)); {
	case errors.Is(err, errNoEffect):
		return nil, errors.New("it does not end the violation, or the repository does not build afterwards")
	case err != nil:
		return nil, err
	}
	touched := changed(earlier, newIndex(guilty.Judged))
	for _, k := range changed(was, is) {
		if !slices.Contains(touched, k) {
			return nil, fmt.Errorf("it would also change %s, which the commit did not", describe(k, was, is))
		}
	}
	return describeChanges(was, is), nil
}
