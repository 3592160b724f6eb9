package render

import (
	"context"
	"path"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// spareCluster holds what is left over beside the roots that units apply. It is
// judged, since something outside the repository may apply it, but satisfies no other cluster's rules.
const spareCluster = "(unreferenced)"

// entries gives the roots to start from, each with its cluster.
func (r *renderer) entries(ctx context.Context) ([]*entry, error) {
	if entries, ok, err := r.declaredEntries(ctx); ok || err != nil {
		return entries, err
	}
	pinned := r.pinned(func(*entry) bool { return true })
	entries, err := r.discover(ctx, ".", pinned)
	if err == nil {
		r.assignClusters(entries, len(pinned))
	}
	return entries, err
}

// declaredEntries gives the roots that the policy names. A policy can serve several
// repositories, so it says nothing about one that has none of them.
func (r *renderer) declaredEntries(ctx context.Context) (entries []*entry, ok bool, err error) {
	var missing []Gap
	for _, cluster := range r.Settings.Clusters {
		for _, root := range cluster.Roots {
			name, kind, err := tree.Resolve(r.env.Tree, path.Join(r.env.Top, root))
			switch within := func(dir string) bool { return tree.Under(name, dir) }; {
			case err != nil || kind == tree.Missing:
				missing = append(missing, Gap{What: "the root " + root + " of cluster " + cluster.Name + ": it is not in this repository", Hint: "correct the cluster's roots in remit.yaml", Source: root})
			case slices.ContainsFunc(r.Within, within):
				found, err := r.declaredRoot(ctx, cluster.Name, name)
				if err != nil {
					return nil, false, err
				}
				entries, ok = append(entries, found...), true
			}
		}
	}
	if !ok {
		return nil, false, nil
	}
	r.files.gaps = append(r.files.gaps, missing...)
	entries = distinct(entries, func(e *entry) string { return unit.Digest([]any{e.cluster, e.kind, e.dir, e.files}) })
	return entries, true, nil
}

func (r *renderer) declaredRoot(ctx context.Context, cluster, name string) (found []*entry, err error) {
	switch {
	case r.files.byName[name] != nil:
		found = []*entry{{kind: plainFiles, dir: path.Dir(name), files: []string{name}, markers: []string{name}}}
	case r.files.kustomizations[name] != nil || r.files.charts[name] != nil:
		found = []*entry{r.entryAt(name)}
	default:
		found, err = r.discover(ctx, name, r.pinned(func(e *entry) bool { return e.cluster == cluster && tree.Under(e.dir, name) }))
	}
	for _, e := range found {
		e.cluster, e.spare = cluster, false
	}
	return found, err
}

// entryAt gives the root that a reconciler finds when it is pointed at a folder.
func (r *renderer) entryAt(dir string) *entry {
	if k := r.files.kustomizations[dir]; k != nil && !k.component {
		return &entry{kind: kustomizeRoot, dir: dir, markers: []string{k.file}}
	}
	if c := r.files.charts[dir]; c != nil && !c.library {
		return &entry{kind: chartRoot, dir: dir, markers: []string{path.Join(dir, helm.ChartFile)}}
	}
	return &entry{kind: plainFiles, dir: dir}
}

// pinned gives the folders that were roots before a proposed change. Whatever
// applied them from outside the repository still does, so the change cannot
// hide a file by having something else read it or pass over it.
func (r *renderer) pinned(wanted func(*entry) bool) (pinned []*entry) {
	if !r.Proposed {
		return nil
	}
	byDir := map[string][]string{}
	for _, f := range r.files.list {
		byDir[path.Dir(f.name)] = append(byDir[path.Dir(f.name)], f.name)
	}
	for _, before := range r.Previous.entries {
		e := r.entryAt(before.dir)
		if e.kind == plainFiles || e.kind == chartRoot && before.kind == plainFiles {
			// A file that was only a part of some root stays one.
			files := slices.DeleteFunc(slices.Clone(byDir[e.dir]), func(name string) bool { return r.Previous.parts[name] })
			e = &entry{kind: plainFiles, dir: e.dir, files: files, markers: files}
		}
		if e.cluster, e.spare = before.cluster, before.spare; len(e.markers) > 0 && wanted(before) {
			pinned = append(pinned, e)
		}
	}
	return distinct(pinned, func(e *entry) string { return e.cluster + "\x00" + e.markers[0] })
}

// assignClusters names the cluster of each entry after the first few, which have theirs.
// Roots that define the same object cannot share a cluster, so they go by the name of their folder.
func (r *renderer) assignClusters(entries []*entry, assigned int) {
	// In a folder of nothing but plain files, a folder's name says less.
	built := slices.ContainsFunc(entries, func(e *entry) bool { return e.kind != plainFiles || e.trial != nil && e.trial.units > 0 })
	r.findDividers(entries)
	names := map[string]bool{}
	for _, e := range colliding(entries) {
		names[path.Base(e.dir)] = true
	}
	for _, e := range entries[assigned:] {
		base := path.Base(e.dir)
		switch e.cluster = r.files.clusterOf(e.dir); {
		case e.cluster != "":
			e.spare = false
		case e.spare && names[base]:
			e.cluster = spareCluster + " " + base
		case e.spare:
			e.cluster = spareCluster
		case names[base] || built && r.declares(base):
			e.cluster = base
		}
	}
}

func (r *renderer) declares(cluster string) bool {
	return slices.ContainsFunc(r.Settings.Clusters, func(c bundles.Cluster) bool { return c.Name == cluster })
}

func colliding(entries []*entry) (found []*entry) {
	type place struct {
		unit.Key
		spare bool
	}
	first := map[place]*entry{}
	for _, e := range entries {
		if e.trial == nil || clusterByPath(e.dir) != "" || e.kind == plainFiles && e.trial.units == 0 {
			continue
		}
		for _, key := range e.trial.entryKeys {
			if other := first[place{key, e.spare}]; other == nil {
				first[place{key, e.spare}] = e
			} else if other != e && key.Name != "" {
				found = append(found, e, other)
			}
		}
	}
	return found
}
