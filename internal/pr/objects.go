package pr

import (
	"maps"
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/unit"
)

// addObjects compares two renderings.
func (f *Facts) addObjects(c *render.Comparison) {
	names := clusterNames(c.Before, c.After)
	byCluster := map[string][]*Entry{}
	var unapplied []*Entry
	for _, name := range names {
		byCluster[name] = pairCluster(c, name)
		if render.IsSpare(name) {
			unapplied = append(unapplied, byCluster[name]...)
		}
	}
	var rest []*Entry
	known := map[string]sources{}
	for _, name := range names {
		known[name] = newSources(byCluster[name], unapplied, known)
	}
	for _, name := range names {
		for _, e := range byCluster[name] {
			e.Unresolved = known[name].unresolved(e)
			if changed := !e.Same || len(e.Unresolved) > 0 || e.Removal != ""; changed && !e.Context {
				f.addChange(e)
			} else {
				rest = append(rest, e)
			}
		}
		f.noteIncomplete(name, c)
		f.describeNamespaces(name, byCluster[name])
		for key, namespace := range f.Namespaces[name] {
			namespace.Incomplete = f.Incomplete[name].After.Covers(key)
			f.Namespaces[name][key] = namespace
		}
	}
	f.Entries = append(f.Entries, rest...)
	f.addUnknown(c, known)
}

// pairCluster gives an entry for each object that a cluster has before or after the change.
func pairCluster(c *render.Comparison, name string) []*Entry {
	was, is := clusterOf(c.Before, name), clusterOf(c.After, name)
	judged, context := pair(name, was.Objects, is.Objects), pair(name, was.Context, is.Context)
	for _, e := range context {
		e.Context = true
	}
	for _, e := range judged {
		switch {
		case e.After == nil:
			// An object that went out of sight is not deleted, so no rule is asked about its removal.
			e.Removal, e.hiddenBy = c.Removal(e.old), c.HiddenBy(e.old)
			e.Context = e.hiddenBy != nil
		case e.old == nil:
			e.Same = c.Leftover(e.source)
		case c.Recreated(e.old):
			e.Removal = bundles.RemovalPruned
		case !e.Same:
			e.Immutable = render.ImmutableChanges(e.Before, e.After)
			if len(e.Immutable) > 0 && render.Forced(e.source) {
				e.Removal = bundles.RemovalReplaced
			}
		}
	}
	return slices.Concat(judged, context)
}

func (f *Facts) addChange(e *Entry) {
	at := e.locate(nil)
	before, after := manifests.AsAdmitted(e.before()), manifests.AsAdmitted(e.After)
	f.Entries = append(f.Entries, e)
	f.Objects = append(f.Objects, bundles.ObjectChange{
		Before: redact.Object(before), After: redact.Change(before, after), Cluster: e.Cluster, File: at.File, Line: at.Line,
		Unresolved: e.Unresolved, Removal: e.Removal,
	})
}

func clusterNames(results ...*render.Result) []string {
	names := map[string]bool{}
	for _, result := range results {
		for _, cluster := range result.Clusters {
			names[cluster.Name] = true
		}
	}
	return slices.Sorted(maps.Keys(names))
}

func clusterOf(result *render.Result, name string) *render.Cluster {
	if i := slices.IndexFunc(result.Clusters, func(c *render.Cluster) bool { return c.Name == name }); i >= 0 {
		return result.Clusters[i]
	}
	return &render.Cluster{}
}

// pair matches objects by name. Where a name is defined twice, equal definitions are matched first.
func pair(cluster string, before, after []*render.Object) (entries []*Entry) {
	isReview := func(o *render.Object) bool { return o.Request != nil }
	before, after = slices.DeleteFunc(slices.Clone(before), isReview), slices.DeleteFunc(slices.Clone(after), isReview)
	waiting, taken := map[unit.Key][]*render.Object{}, map[*render.Object]bool{}
	for _, o := range before {
		waiting[unit.KeyOf(o.Value)] = append(waiting[unit.KeyOf(o.Value)], o)
	}
	take := func(o *render.Object, fits func(*render.Object) bool) *render.Object {
		for _, old := range waiting[unit.KeyOf(o.Value)] {
			if !taken[old] && fits(old) {
				taken[old] = true
				return old
			}
		}
		return nil
	}
	for _, o := range after {
		same := take(o, func(old *render.Object) bool {
			return reflect.DeepEqual(flux.WithoutOwner(old.Value), flux.WithoutOwner(o.Value)) && reflect.DeepEqual(old.Unknown, o.Unknown)
		})
		entries = append(entries, &Entry{Cluster: cluster, After: o.Value, Unknown: o.Unknown, Same: same != nil, source: o, old: same})
	}
	for _, e := range entries {
		if old := take(e.source, func(*render.Object) bool { return !e.Same }); old != nil {
			e.Before, e.UnknownBefore, e.old = old.Value, old.Unknown, old
		}
	}
	for _, old := range before {
		if !taken[old] {
			entries = append(entries, &Entry{Cluster: cluster, Before: old.Value, UnknownBefore: old.Unknown, source: old, old: old})
		}
	}
	return entries
}
