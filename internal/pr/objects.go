package pr

import (
	"maps"
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/internal/report"
)

// addObjects compares two renderings.
func (f *Facts) addObjects(before, after *render.Result, strict bool) {
	f.addOmissions(before, after, strict)
	var rest []*Entry
	for _, name := range clusterNames(before, after) {
		was, is := clusterOf(before, name), clusterOf(after, name)
		judged, context := pair(name, was.Objects, is.Objects), pair(name, was.Context, is.Context)
		for _, e := range context {
			e.Context = true
		}
		all := slices.Concat(judged, context)
		sources := newSources(all)
		for _, e := range all {
			// The objects of a root that no longer builds are not deleted.
			if e.After == nil && len(f.Faults) > 0 {
				e.After, e.Same, e.Before = e.Before, true, nil
			}
			if unresolved := sources.unresolved(e); !e.Context && (!e.Same || len(unresolved) > 0) {
				f.addChange(e, unresolved)
			} else {
				rest = append(rest, e)
			}
		}
		f.describeNamespaces(name, all)
	}
	f.Entries = append(f.Entries, rest...)
}

func (f *Facts) addChange(e *Entry, unresolved [][]string) {
	at := e.locate(nil)
	f.Entries = append(f.Entries, e)
	f.Objects = append(f.Objects, bundles.ObjectChange{
		Before: redact.Object(e.before()), After: redact.Change(e.before(), e.After), Cluster: e.Cluster, File: at.File, Line: at.Line, Unresolved: unresolved,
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
		entries = append(entries, &Entry{Cluster: cluster, After: o.Value, Unknown: o.Unknown, Same: same != nil, source: o})
	}
	for _, e := range entries {
		if old := take(e.source, func(*render.Object) bool { return !e.Same }); old != nil {
			e.Before, e.UnknownBefore = old.Value, old.Unknown
		}
	}
	for _, old := range before {
		if !taken[old] {
			entries = append(entries, &Entry{Cluster: cluster, Before: old.Value, UnknownBefore: old.Unknown, source: old})
		}
	}
	return entries
}

// addOmissions reports what the change does that the renderer cannot follow. The rest is not this change's doing.
func (f *Facts) addOmissions(before, after *render.Result, strict bool) {
	gaps := slices.DeleteFunc(slices.Clone(after.Gaps), func(gap render.Gap) bool {
		return slices.ContainsFunc(before.Gaps, func(old render.Gap) bool {
			return old.Digest == gap.Digest && old.What == gap.What && old.Unit == gap.Unit && old.File == gap.File
		})
	})
	if n := len(after.Gaps) - len(gaps); n > 0 {
		f.Notes = append(f.Notes, report.Count(n, "unchanged source")+" could not be followed; 'remit check' lists them")
	}
	f.Gaps = decide.Paths(nil).Gaps(gaps, strict)
	for _, failure := range after.Failures {
		if slices.ContainsFunc(before.Failures, func(old render.Failure) bool { return old.Error() == failure.Error() }) {
			f.Notes = append(f.Notes, "broken before this change, and not checked: "+failure.Error())
		} else {
			f.Faults = append(f.Faults, decide.Paths(nil).Faults([]render.Failure{failure})...)
		}
	}
}
