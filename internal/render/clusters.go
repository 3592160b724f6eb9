package render

import (
	"maps"
	"reflect"
	"slices"

	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/unit"
)

// bucket collects what goes into one cluster.
type bucket struct {
	roots            []*Root
	objects, implied []*Object
	// built says that some root is more than plain files.
	built bool
}

// Namespaces that every cluster has.
var builtinNamespaces = []string{"", "default", "kube-system", "kube-public", "kube-node-lease"}

// judged gives each object once. Two definitions that differ both stay, since either may be applied last.
func (b *bucket) judged() (objects []*Object) {
	if !b.built {
		return b.objects
	}
	seen := map[unit.Key][]int{}
	for _, o := range b.objects {
		key := unit.KeyOf(o.Value)
		twin := slices.IndexFunc(seen[key], func(i int) bool {
			a, b := objects[i].Whole(), o.Whole()
			return reflect.DeepEqual(flux.WithoutOwner(a.Value), flux.WithoutOwner(b.Value)) && reflect.DeepEqual(a.Unknown, b.Unknown)
		})
		if twin < 0 || o.Request != nil || objects[seen[key][twin]].Request != nil {
			seen[key], objects = append(seen[key], len(objects)), append(objects, o)
		} else if i := seen[key][twin]; objects[i].Root.Unit.Kind == "" {
			objects[i] = o
		}
	}
	for _, o := range b.implied {
		if key := unit.KeyOf(o.Value); seen[key] == nil && !slices.Contains(builtinNamespaces, key.Name) {
			seen[key], objects = []int{len(objects)}, append(objects, o)
		}
	}
	return objects
}

func (r *renderer) clusters(entries []*entry, x *expansion) (clusters []*Cluster) {
	hasEntry := map[string]bool{}
	for _, e := range entries {
		hasEntry[e.cluster] = true
	}
	byName := map[string]*Cluster{"": {}, spareCluster: {}}
	var named, spare []*Cluster
	for _, name := range slices.Sorted(maps.Keys(x.buckets)) {
		c := &Cluster{Name: name, Objects: x.buckets[name].judged(), Roots: x.buckets[name].roots}
		if r.declares(name) {
			c.Declared = name
		}
		clusters, byName[name] = append(clusters, c), c
		if IsSpare(name) {
			spare = append(spare, c)
		} else if name != "" && hasEntry[name] {
			named = append(named, c)
		}
	}
	// What is tied to no cluster is taken to be in all, and can count on what all have.
	shared := byName[""]
	shared.Context = common(named)
	for _, c := range named {
		c.Context = shared.Objects
	}
	for _, c := range spare {
		if c.Context = slices.Concat(shared.Context, shared.Objects); c.Name != spareCluster {
			c.Context = append(c.Context, byName[spareCluster].Objects...)
		}
	}
	return clusters
}

// common gives the objects that all the clusters have by name.
func common(clusters []*Cluster) (objects []*Object) {
	count := map[unit.Key]int{}
	for i, c := range clusters {
		for _, o := range c.Objects {
			if key := unit.KeyOf(o.Value); count[key] == i {
				if count[key]++; i == len(clusters)-1 {
					objects = append(objects, o)
				}
			}
		}
	}
	return objects
}
