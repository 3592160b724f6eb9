package kustomize

import (
	"cmp"
	"maps"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/yamldoc"
)

// step is something that writes value into an object at a path. A nil value removes the field.
type step struct {
	at     []string
	value  any
	locate rendered.Locator
	// suspect marks a step whose effect is not known. It is blamed for a value that nothing else explains.
	suspect bool
}

// claim is a step that is known to have set the field in question.
func claim(q *query, locate rendered.Locator) step {
	return step{at: q.path[:q.depth], value: q.value, locate: locate}
}

// find gives what the step writes at a path of the object, and where that is in the step's own value.
func (s step) find(object any, field []string) (value any, inner []string, ok bool) {
	if s.suspect || len(field) < len(s.at) {
		return nil, nil, false
	}
	for i, key := range s.at {
		if key != field[i] && key != "-" {
			return nil, nil, false
		}
	}
	value, object = s.value, nested.Get(object, field[:len(s.at)]...)
	for _, key := range field[len(s.at):] {
		object = nested.Get(object, key)
		if list, isList := value.([]any); isList {
			key = counterpart(list, object, key)
		}
		var depth int
		if value, depth = nested.Reach(value, []string{key}); depth == 0 {
			return nil, nil, false
		}
		inner = append(inner, key)
	}
	return value, inner, true
}

// counterpart gives the position in list of the item that ended up as item, since merging reorders lists.
func counterpart(list []any, item any, position string) string {
	if i := slices.IndexFunc(list, func(other any) bool { return reflect.DeepEqual(other, item) }); i >= 0 {
		return strconv.Itoa(i)
	}
	for _, key := range []string{"mountPath", "containerPort", "name", "port", "ip", "topologyKey"} {
		if want := nested.Get(item, key); want != nil {
			return strconv.Itoa(slices.IndexFunc(list, func(other any) bool { return same(nested.Get(other, key), want) }))
		}
	}
	return position
}

// editSteps gives what the unit's edit does to the object, last applied first.
func (t *tracer) editSteps(unit rendered.Locator, q *query) []step {
	e, at := t.edit, unit.Under(t.edit.At...)
	steps := transformerSteps(types.Kustomization{
		Images: e.Images, Replicas: e.Replicas, Namespace: e.Namespace, NamePrefix: e.NamePrefix, NameSuffix: e.NameSuffix,
		CommonLabels: e.Labels.Pairs, CommonAnnotations: e.Annotations,
	}, func(path ...string) rendered.Position {
		if e.Generate && slices.Equal(path, []string{"namespace"}) {
			return at("targetNamespace")
		}
		return at(path...)
	}, q)
	for i, patch := range slices.Backward(e.Patches) {
		steps = append(steps, inlineSteps(patch.Patch, patch.Target, at.Under("patches", strconv.Itoa(i), "patch"), q)...)
	}
	return steps
}

// nodeSteps gives what a kustomization does to the object, last applied first.
func (t *tracer) nodeSteps(n *node, q *query) []step {
	docs := t.docs(n.file)
	var k types.Kustomization
	if len(docs) == 0 || rendered.Decode(docs[0].Value, &k) != nil {
		return nil
	}
	at := t.in(n.file, docs[0])
	steps := transformerSteps(k, at, q)
	add := func(patch types.Patch, text rendered.Locator) {
		if patch.Path == "" {
			steps = append(steps, inlineSteps(patch.Patch, patch.Target, text, q)...)
			return
		}
		file := path.Join(n.dir, patch.Path)
		for _, doc := range slices.Backward(t.docs(file)) {
			steps = append(steps, patchSteps(doc.Value, patch.Target, t.in(file, doc), q)...)
		}
	}
	for i, patch := range slices.Backward(k.PatchesJson6902) {
		add(patch, at.Under("patchesJson6902", strconv.Itoa(i), "patch"))
	}
	for i, patch := range slices.Backward(k.Patches) {
		add(patch, at.Under("patches", strconv.Itoa(i), "patch"))
	}
	for i, entry := range slices.Backward(k.PatchesStrategicMerge) {
		patch := types.Patch{Path: string(entry)}
		if isInline(patch.Path) {
			patch = types.Patch{Patch: string(entry)}
		}
		add(patch, at.Under("patchesStrategicMerge", strconv.Itoa(i)))
	}
	return steps
}

// transformerSteps gives the fields of a kustomization, other than patches, that set the field in question.
func transformerSteps(k types.Kustomization, at rendered.Locator, q *query) (steps []step) {
	if q.depth == 0 {
		return nil
	}
	field := q.path[:q.depth]
	last, parent, text := field[q.depth-1], field[max(0, q.depth-2)], nested.Text(q.value)
	add := func(applies bool, path ...string) {
		if applies {
			steps = append(steps, claim(q, at.Under(path...)))
		}
	}
	for i, image := range k.Images {
		add(last == "image" && setsImage(image, text), "images", strconv.Itoa(i))
	}
	for i, replica := range k.Replicas {
		add(last == "replicas" && q.answersTo(replica.Name) && same(replica.Count, q.value), "replicas", strconv.Itoa(i))
	}
	isLabel := text != "" && (parent == "labels" || parent == "matchLabels" || parent == "selector")
	for i, label := range k.Labels {
		add(isLabel && label.Pairs[last] == text, "labels", strconv.Itoa(i), "pairs", last)
	}
	add(isLabel && k.CommonLabels[last] == text, "commonLabels", last)
	add(parent == "annotations" && text != "" && k.CommonAnnotations[last] == text, "commonAnnotations", last)
	add(last == "namespace" && text != "" && k.Namespace == text, "namespace")
	isName := slices.Equal(field, []string{"metadata", "name"}) && text != q.name
	add(isName && k.NamePrefix != "", "namePrefix")
	add(isName && k.NameSuffix != "", "nameSuffix")
	for i, replacement := range k.Replacements {
		if replacement.Path != "" || slices.ContainsFunc(replacement.Targets, func(target *types.TargetSelector) bool {
			return target != nil && strings.Contains(strings.Join(target.FieldPaths, " "), last)
		}) {
			steps = append(steps, step{suspect: true, locate: at.Under("replacements", strconv.Itoa(i))})
		}
	}
	if len(k.Transformers) > 0 {
		steps = append(steps, step{suspect: true, locate: at.Under("transformers")})
	}
	return steps
}

func setsImage(image types.Image, result string) bool {
	version, ok := strings.CutPrefix(result, cmp.Or(image.NewName, image.Name))
	return ok && (version == "" || version[0] == ':' || version[0] == '@') &&
		strings.Contains(version, image.NewTag) && strings.HasSuffix(version, image.Digest)
}

func inlineSteps(text string, target *types.Selector, at rendered.Locator, q *query) (steps []step) {
	docs, _ := yamldoc.Parse([]byte(text)) // The build has read it.
	for _, doc := range slices.Backward(docs) {
		locate := func(path ...string) rendered.Position { return rendered.InText(at(), doc)(path...) }
		steps = append(steps, patchSteps(doc.Value, target, locate, q)...)
	}
	return steps
}

func patchSteps(patch any, target *types.Selector, at rendered.Locator, q *query) (steps []step) {
	if target != nil && !q.selectedBy(target) {
		return nil
	}
	if merge := nested.Map(patch); merge != nil {
		ref := bundles.Object(merge).Ref()
		if target == nil && (ref.Kind != q.object["kind"] || !q.answersTo(ref.Name)) {
			return nil
		}
		// A patch's kind and name only select.
		merge = maps.Clone(merge)
		delete(merge, "apiVersion")
		delete(merge, "kind")
		return []step{{value: nested.With(merge, "", "metadata", "name"), locate: at}}
	}
	pointer := strings.NewReplacer("~1", "/", "~0", "~")
	for i, op := range slices.Backward(nested.List(patch)) {
		s := step{value: nested.Get(op, "value"), locate: at.Under(strconv.Itoa(i), "value")}
		for _, key := range strings.Split(nested.Text(op, "path"), "/")[1:] {
			s.at = append(s.at, pointer.Replace(key))
		}
		switch nested.Text(op, "op") {
		case "test":
			continue
		case "copy", "move":
			s.value = nested.Get(q.object, s.at...)
		}
		steps = append(steps, s)
	}
	return steps
}

// answersTo reports whether the object may have had that name at some level of the build.
func (q *query) answersTo(name string) bool {
	final := nested.Text(q.object, "metadata", "name")
	return name == q.name || strings.Contains(final, name) && strings.Contains(name, q.name)
}

func (q *query) selectedBy(target *types.Selector) bool {
	matches := func(pattern, text string) bool {
		ok, _ := regexp.MatchString("^(?:"+pattern+")$", text)
		return ok || pattern == ""
	}
	selects := func(selector, field string) bool {
		set := labels.Set{}
		for key, value := range nested.Map(q.object, "metadata", field) {
			set[key] = nested.Text(value)
		}
		parsed, err := labels.Parse(selector)
		return err == nil && parsed.Matches(set)
	}
	ref := bundles.Object(q.object).Ref()
	return matches(target.Kind, ref.Kind) && matches(target.Group, ref.Group()) &&
		(matches(target.Name, ref.Name) || matches(target.Name, q.name) || q.answersTo(target.Name)) &&
		selects(target.LabelSelector, "labels") && selects(target.AnnotationSelector, "annotations")
}
