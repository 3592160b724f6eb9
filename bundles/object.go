package bundles

import (
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/nested"
)

// Object is a Kubernetes object as decoded from JSON: its values are
// map[string]any, []any, string, bool, nil and numbers (int, int64, float64 or
// json.Number). Nothing in this package changes one.
type Object map[string]any

// ObjectRef names an object.
type ObjectRef struct {
	APIVersion string `json:"apiVersion,omitempty"`
	Kind       string `json:"kind"`
	Namespace  string `json:"namespace,omitempty"`
	Name       string `json:"name"`
}

// Ref returns the object's name. Parts that are absent are empty.
func (o Object) Ref() ObjectRef {
	return ObjectRef{
		APIVersion: o.Text("apiVersion"),
		Kind:       o.Text("kind"),
		Namespace:  o.Text("metadata", "namespace"),
		Name:       o.Text("metadata", "name"),
	}
}

// Text returns the string under the given keys, or "" if there is none.
func (o Object) Text(keys ...string) string { return nested.Text(map[string]any(o), keys...) }

// Group returns the API group, which is "" for the core group.
func (r ObjectRef) Group() string {
	group, _, found := strings.Cut(r.APIVersion, "/")
	if !found {
		return ""
	}
	return group
}

// String gives "Kind namespace/name", or "Kind name" without a namespace.
func (r ObjectRef) String() string {
	if r.Namespace == "" {
		return strings.TrimSpace(r.Kind + " " + r.Name)
	}
	return r.Kind + " " + r.Namespace + "/" + r.Name
}

func (r ObjectRef) kind() spec.Kind { return spec.Kind{Group: r.Group(), Kind: r.Kind} }

func (r ObjectRef) isNamespace() bool { return r.kind() == spec.Kind{Kind: "Namespace"} }

// home is the namespace that selects the object: for a Namespace, itself.
func (r ObjectRef) home() string {
	if r.isNamespace() {
		return r.Name
	}
	return r.Namespace
}

func (o Object) fields(keys ...string) map[string]any { return nested.Map(map[string]any(o), keys...) }

// anonymous returns the object without its managedFields, which name those who wrote it.
func (o Object) anonymous() Object {
	metadata := o.fields("metadata")
	if _, ok := metadata["managedFields"]; !ok {
		return o
	}
	o, metadata = maps.Clone(o), maps.Clone(metadata)
	delete(metadata, "managedFields")
	o["metadata"] = metadata
	return o
}

// PodTemplate returns the Pod that a built-in workload or an Argo Rollout would create,
// under the workload's own name and namespace, and the path of its template.
func PodTemplate(workload Object) (pod Object, path []string, ok bool) {
	return podTemplate(workload, nil)
}

// PodTemplate is the function [PodTemplate], and also knows the kinds that the policy names under workloads.
func (b *Bundle) PodTemplate(workload Object) (pod Object, path []string, ok bool) {
	return podTemplate(workload, b.settings.Workloads)
}

func podTemplate(workload Object, added []spec.Workload) (pod Object, path []string, ok bool) {
	path = spec.TemplatePath(workload.Ref().kind(), added)
	pod = podAt(workload, path)
	return pod, slices.Clone(path), pod != nil
}

func podAt(workload Object, path []string) Object {
	template := Object(workload.fields(path...))
	if path == nil || template == nil {
		return nil
	}
	metadata := map[string]any{}
	maps.Copy(metadata, template.fields("metadata"))
	delete(metadata, "managedFields")
	for _, key := range []string{"name", "namespace"} {
		if value, ok := workload.fields("metadata")[key]; ok {
			metadata[key] = value
		}
	}
	pod := Object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata}
	if podSpec, ok := template["spec"]; ok {
		pod["spec"] = podSpec
	}
	return pod
}

var plainKey = regexp.MustCompile(`^[A-Za-z0-9_-]+$`)

// FieldName writes a path as people do: spec.containers[0].image, spec.hard["limits.memory"].
func FieldName(path []string) string {
	var name strings.Builder
	for _, step := range path {
		switch {
		case step != "" && strings.Trim(step, "0123456789") == "":
			name.WriteString("[" + step + "]")
		case plainKey.MatchString(step):
			name.WriteString("." + step)
		default:
			name.WriteString("[" + strconv.Quote(step) + "]")
		}
	}
	return strings.TrimPrefix(name.String(), ".")
}
