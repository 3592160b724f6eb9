package render

import (
	"context"
	"maps"
	"path"
	"slices"

	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/tree"
)

type entryKind uint8

const (
	plainFiles entryKind = iota
	kustomizeRoot
	chartRoot
)

// entry is a root that nothing in the repository applies.
type entry struct {
	kind entryKind
	dir  string
	// files are the plain files, all directly in dir.
	files []string
	// markers are the files by which another root is seen to include this one.
	markers []string
	cluster string
	// spare marks a root that was left over beside those that units apply.
	spare bool
	// trial is the entry rendered by itself.
	trial *expansion
}

// discovery finds the entries among the files under one folder. It goes from what
// reaches furthest to what reaches least, and each round takes only what no
// earlier entry has read. So a base or a patch is no root, and no file is lost
// because some other kind of root exists.
type discovery struct {
	*renderer
	under   string
	entries []*entry
	read    map[string]bool
	// claimed holds the folders that units take their objects from.
	claimed map[string]bool
	// ignored is set once Flux is seen to apply something.
	ignored func(name string) bool
}

func (r *renderer) discover(ctx context.Context, under string, pinned []*entry) ([]*entry, error) {
	d := &discovery{renderer: r, under: under, read: map[string]bool{}, claimed: map[string]bool{}}
	if err := d.take(ctx, pinned, false); err != nil {
		return nil, err
	}
	for _, least := range []role{driving, related, inert} {
		for candidates := d.candidates(least, true); len(candidates) > 0; candidates = d.candidates(least, true) {
			if err := d.take(ctx, candidates, true); err != nil {
				return nil, err
			}
		}
	}
	// What remains includes itself, or is included by something that is no root.
	if err := d.take(ctx, d.candidates(inert, false), true); err != nil {
		return nil, err
	}
	return append(d.entries, d.plainEntries(inert)...), nil
}

// candidates gives the roots not yet read whose role is at least the given one.
func (d *discovery) candidates(least role, topMost bool) (found []*entry) {
	included, roles := map[string]bool{}, map[string]role{}
	for dir, k := range d.files.kustomizations {
		for _, name := range k.includes {
			included[name] = included[name] || topMost && tree.Under(dir, d.under) && !d.read[k.file]
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(d.files.kustomizations)) {
		k := d.files.kustomizations[dir]
		if !k.component && !included[dir] && d.free(k.file, least) && d.reach(dir, roles) >= least {
			found = append(found, d.newEntry(kustomizeRoot, dir, least, k.file))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(d.files.charts)) {
		c, marker := d.files.charts[dir], path.Join(dir, "Chart.yaml")
		if !c.library && c.role >= least && d.free(marker, least) {
			found = append(found, d.newEntry(chartRoot, dir, least, marker))
		}
	}
	if least > inert {
		found = append(found, d.plainEntries(least)...)
	}
	return found
}

func (d *discovery) newEntry(kind entryKind, dir string, least role, markers ...string) *entry {
	return &entry{kind: kind, dir: dir, markers: markers, spare: least < driving && len(d.claimed) > 0}
}

// reach gives the furthest-reaching role among the files that a kustomization includes.
func (d *discovery) reach(name string, known map[string]role) role {
	if f := d.files.byName[name]; f != nil {
		return f.role
	}
	if _, seen := known[name]; !seen && d.files.kustomizations[name] != nil {
		known[name] = inert
		for _, included := range d.files.kustomizations[name].includes {
			known[name] = max(known[name], d.reach(included, known))
		}
	}
	return known[name]
}

// free reports whether a file may start a root. One that a unit passes over may not, unless it holds such a unit itself.
func (d *discovery) free(name string, least role) bool {
	switch {
	case d.read[name] || !tree.Under(name, d.under):
		return false
	case least == driving || len(d.claimed) == 0:
		return true
	case d.claimed[path.Dir(name)] || d.ignored != nil && d.ignored(name):
		return false
	}
	for dir := path.Dir(name); dir != "."; dir = path.Dir(dir) {
		if d.claimed[dir] {
			return false
		}
	}
	return true
}

// plainEntries gives an entry for each folder of plain files that has one of at least the given role.
func (d *discovery) plainEntries(least role) (found []*entry) {
	parts := map[string]bool{}
	for dir, k := range d.files.kustomizations {
		for _, name := range k.includes {
			parts[name] = parts[name] || tree.Under(dir, d.under)
		}
	}
	byDir := map[string]*entry{}
	for _, f := range d.files.list {
		dir := path.Dir(f.name)
		if parts[f.name] || d.belongsToKustomization(dir) || !d.free(f.name, least) || d.isValues(f) {
			continue
		}
		e := byDir[dir]
		// In the last round a sub-folder splits its folder, which keeps the files in the order of their names.
		if e == nil || least == inert && e != found[len(found)-1] {
			e = d.newEntry(plainFiles, dir, least)
			byDir[dir], found = e, append(found, e)
		}
		if e.files = append(e.files, f.name); f.role >= least {
			e.markers = append(e.markers, f.name)
		}
	}
	return slices.DeleteFunc(found, func(e *entry) bool { return len(e.markers) == 0 })
}

// belongsToKustomization reports whether a folder is a kustomization's own, or holds its patches. A file there that nothing names is no root.
func (d *discovery) belongsToKustomization(dir string) bool {
	return d.files.kustomizations[dir] != nil || path.Base(dir) == "patches" && d.files.kustomizations[path.Dir(dir)] != nil
}

// isValues reports whether a file belongs to a chart and holds no object.
func (d *discovery) isValues(f *file) bool {
	return len(f.Items) == 0 && len(d.files.charts) > 0 && d.files.chartOf(f.name) != ""
}

// take renders each candidate by itself, and makes entries of them. With sift, it leaves out those that another applies.
func (d *discovery) take(ctx context.Context, candidates []*entry, sift bool) (err error) {
	if err := d.buildEntriesAhead(ctx, candidates); err != nil {
		return err
	}
	for _, c := range candidates {
		if c.trial, err = d.expand(ctx, []*entry{c}); err != nil {
			return err
		}
	}
	if sift {
		candidates = outermost(candidates)
	}
	for _, c := range candidates {
		d.entries = append(d.entries, c)
		maps.Copy(d.read, c.trial.read)
		maps.Copy(d.claimed, c.trial.claimed)
		for _, marker := range c.markers {
			d.read[marker] = true
		}
		if c.trial.byFlux && d.ignored == nil {
			ignore := flux.NewIgnorer(tree.Sub(d.env.Tree, d.env.Top), "")
			d.ignored = func(name string) bool {
				return tree.Under(name, d.env.Top) && ignore.Ignores(tree.Rel(name, d.env.Top))
			}
		}
	}
	return nil
}

// outermost drops each candidate that another applies. Of two that apply each other, the first stays.
func outermost(candidates []*entry) []*entry {
	readers := map[string][]int{}
	for i, c := range candidates {
		for name := range c.trial.read {
			readers[name] = append(readers[name], i)
		}
	}
	var kept []*entry
	for i, c := range candidates {
		if !slices.ContainsFunc(readers[c.markers[0]], func(j int) bool {
			other := candidates[j]
			return j != i && other.applies(c) && (j < i || !c.applies(other))
		}) {
			kept = append(kept, c)
		}
	}
	if len(kept) == 0 {
		return candidates
	}
	return kept
}

// applies reports whether rendering e takes in other. A cluster that Flux was bootstrapped on is part of no other.
func (e *entry) applies(other *entry) bool {
	if other.trial.bootstrapped && clusterFolder(e.dir) != clusterFolder(other.dir) {
		return false
	}
	return !slices.ContainsFunc(other.markers, func(name string) bool { return !e.trial.read[name] })
}
