package bundles

import "strings"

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
func (o Object) Text(keys ...string) string {
	s, _ := o.at(keys...).(string)
	return s
}

func (o Object) at(keys ...string) any {
	var value any = map[string]any(o)
	for _, key := range keys {
		parent, _ := value.(map[string]any)
		value = parent[key]
	}
	return value
}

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
