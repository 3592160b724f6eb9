// Package diff says what a change does to the objects of each cluster.
//
// [New] takes the changed objects, whose Secrets are already redacted, and does
// no I/O. [Diff.WriteText] and [Diff.Markdown] put deletions and image changes
// first. Noise, such as a chart's version label, is counted and folded but never dropped.
package diff

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/aymanbagabas/go-udiff"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/report"
)

// Diff is the rendered difference of a repository.
type Diff struct {
	Clusters []*Cluster `json:"clusters"`
}

// Cluster is the difference in one cluster. Its name is empty for objects that nothing ties to one.
type Cluster struct {
	Name    string   `json:"name"`
	Objects []Object `json:"objects"`
	// Unknown lists the changes whose effect could not be rendered.
	Unknown []bundles.UnknownSource `json:"unknown,omitempty"`
}

// Object is the difference in one object.
type Object struct {
	Object report.Object `json:"object"`
	diag.Position
	// Status is "added", "modified" or "removed".
	Status  string          `json:"status"`
	Removal bundles.Removal `json:"removal,omitempty"`
	// Immutable lists the changed fields that the API server does not let change.
	Immutable []string `json:"immutable,omitempty"`
	// RefusedBy lists the cluster rules that refuse the object as it is after the change.
	RefusedBy []string `json:"refusedBy,omitempty"`
	// Unresolved lists the fields that may change to a value which is not in the repository.
	Unresolved []string `json:"unresolved,omitempty"`
	// Images names each by its container.
	Images []Value `json:"images,omitempty"`
	Noise  []Value `json:"noise,omitempty"`
	// Restarts says that some of the noise is in a pod template, so the workload's Pods are replaced.
	Restarts bool `json:"restarts,omitempty"`
	// Text is a unified diff of the object's YAML, without the noise.
	Text string `json:"diff,omitempty"`
}

// Value is one changed value. A side on which it is absent is empty.
type Value struct {
	Name   string `json:"name"`
	Before string `json:"before"`
	After  string `json:"after"`
}

// Change is a changed object, with what the caller knows of its fate.
type Change struct {
	bundles.ObjectChange
	Immutable, RefusedBy []string
}

// The values of [Object.Status].
const (
	added    = "added"
	modified = "modified"
	removed  = "removed"
)

// New works out the difference.
func New(changes []Change, unknown []bundles.UnknownSource) *Diff {
	d := &Diff{Clusters: []*Cluster{}}
	for _, change := range joinGenerated(changes) {
		// An object can be listed as changed for its owners' sake alone.
		if o := compare(change); o.Text != "" || o.Removal != "" || len(o.Noise)+len(o.Unresolved) > 0 {
			cluster := d.cluster(change.Cluster)
			cluster.Objects = append(cluster.Objects, o)
		}
	}
	for _, u := range unknown {
		if u.Rule == "" {
			cluster := d.cluster(u.Cluster)
			cluster.Unknown = append(cluster.Unknown, u)
		}
	}
	slices.SortFunc(d.Clusters, func(a, b *Cluster) int { return cmp.Compare(a.Name, b.Name) })
	return d
}

func (d *Diff) cluster(name string) *Cluster {
	i := slices.IndexFunc(d.Clusters, func(c *Cluster) bool { return c.Name == name })
	if i < 0 {
		i, d.Clusters = len(d.Clusters), append(d.Clusters, &Cluster{Name: name, Objects: []Object{}})
	}
	return d.Clusters[i]
}

func compare(c Change) Object {
	o := Object{
		Object: report.Object(c.After.Ref()), Position: diag.Position{File: c.File, Line: c.Line},
		Status: modified, Removal: c.Removal, Immutable: c.Immutable, RefusedBy: c.RefusedBy,
	}
	for _, path := range c.Unresolved {
		o.Unresolved = append(o.Unresolved, cmp.Or(bundles.FieldName(path), "the whole object"))
	}
	after := c.After
	switch {
	case c.After == nil:
		o.Object, o.Status = report.Object(c.Before.Ref()), removed
	case c.Before == nil:
		o.Status = added
	default:
		o.Images = changedImages(c.Before, c.After)
		after = o.foldNoise(c.Before, c.After)
	}
	// The first two lines would name the files.
	if lines := strings.SplitN(udiff.Unified("a", "b", asYAML(c.Before), asYAML(after)), "\n", 3); len(lines) == 3 {
		o.Text = lines[2]
	}
	return o
}

func asYAML(o bundles.Object) string {
	if o == nil {
		return ""
	}
	text, _ := yaml.Marshal(o) // It was read from YAML or JSON.
	return string(text)
}

// hashSuffix is what kustomize appends to the name of a generated ConfigMap or Secret.
var hashSuffix = regexp.MustCompile(`-[245-9bcdfghkmt]{10}$`)

// joinGenerated shows a generated ConfigMap or Secret whose hash changed as one modified object.
func joinGenerated(changes []Change) []Change {
	family := func(cluster string, o bundles.Object) (key [4]string, ok bool) {
		ref := o.Ref()
		generated := (ref.Kind == "ConfigMap" || ref.Kind == "Secret") && hashSuffix.MatchString(ref.Name)
		return [4]string{cluster, ref.Kind, ref.Namespace, hashSuffix.ReplaceAllString(ref.Name, "")}, generated
	}
	joined, successors := slices.Clone(changes), map[[4]string]*Change{}
	for i, c := range joined {
		if key, ok := family(c.Cluster, c.After); ok && c.Before == nil {
			successors[key] = &joined[i]
		}
	}
	for i, c := range joined {
		if key, ok := family(c.Cluster, c.Before); ok && c.After == nil && successors[key] != nil {
			successors[key].Before, joined[i] = c.Before, Change{}
			delete(successors, key)
		}
	}
	return slices.DeleteFunc(joined, func(c Change) bool { return c.Before == nil && c.After == nil })
}
