package render

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/argo"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/tree"
)

// Part renders the folders of opts.Within as their reconcilers would apply them. If a unit
// elsewhere in the source leads to one of them, the whole source is rendered, and the
// objects that do not come of the folders become context. Otherwise it is [Render].
func Part(ctx context.Context, source *Source, opts Options) (*Result, error) {
	wanted := folders(opts.Within)
	if len(wanted) == 0 || wanted.hold(".") {
		return Render(ctx, source, opts)
	}
	whole := opts
	whole.Within = []string{"."}
	// A source that is too large to survey is checked one folder at a time, as its error advises.
	if files, err := survey(ctx, source.tree, whole); err == nil {
		top := (&renderer{Options: opts, files: files}).top(source.tree)
		if !wanted.hold(top) && files.leadsInto(wanted, top) {
			whole.Within = []string{top}
			result, err := Render(ctx, source, whole)
			if err != nil || result.narrow(wanted, files) {
				return result, err
			}
		}
	}
	return Render(ctx, source, opts)
}

// folders are the ones that the user asked about.
type folders []string

// hold reports whether a file or folder lies in one of them.
func (f folders) hold(name string) bool {
	return name != "" && slices.ContainsFunc(f, func(dir string) bool { return tree.Under(name, dir) })
}

// leadsInto reports whether a unit outside the folders names a path from which a build may come to them.
func (in *inventory) leadsInto(wanted folders, top string) bool {
	seen := map[string]bool{}
	var reaches func(name string) bool
	reaches = func(name string) bool {
		if seen[name] {
			return false
		}
		seen[name] = true
		if k := in.kustomizations[name]; k != nil {
			return wanted.hold(name) || slices.ContainsFunc(k.includes, reaches)
		}
		for dir := range in.kustomizations {
			if tree.Under(dir, name) && reaches(dir) {
				return true
			}
		}
		return wanted.hold(name) || slices.ContainsFunc(wanted, folders{name}.hold)
	}
	// The Applications in a chart's templates have no paths until it is rendered.
	for dir, c := range in.charts {
		if c.role == driving && !wanted.hold(dir) && tree.Under(dir, top) {
			return true
		}
	}
	for _, f := range in.list {
		if f.role == inert || wanted.hold(f.name) || !tree.Under(f.name, top) {
			continue
		}
		for _, item := range f.Items {
			for _, named := range slices.Concat(flux.Paths(item.Object), argo.Paths(item.Object)) {
				if reaches(path.Join(top, beforeTemplate(named))) {
					return true
				}
			}
		}
	}
	return false
}

// beforeTemplate gives the folders of a path that come before its first variable.
func beforeTemplate(name string) string {
	if i := strings.IndexAny(name, "${<"); i >= 0 {
		name, _ = path.Split(name[:i])
	}
	return name
}

// part decides what in a rendering comes of some folders.
type part struct {
	folders
	// whole holds, for each root that was asked about, whether all its objects do.
	whole map[*Root]bool
}

// hasRoot reports whether a root builds one of the folders, or is applied by a unit that comes of them.
func (p part) hasRoot(root *Root) bool {
	if root == nil {
		return false
	}
	if _, known := p.whole[root]; !known {
		p.whole[root] = p.hold(root.Path) || root.Definition != nil && p.hasObject(root.Definition)
	}
	return p.whole[root]
}

// touches reports whether a root reads anything in the folders, or builds them along with others.
func (p part) touches(root *Root) bool {
	return p.hasRoot(root) || root != nil && slices.ContainsFunc(root.Inputs, p.hold)
}

// hasObject asks for an object's position last, since that can cost a build.
func (p part) hasObject(o *Object) bool {
	return p.hasRoot(o.Root) || p.touches(o.Root) && p.hold(o.Locate().File)
}

// narrow leaves in a result only what comes of the folders, and reports whether a unit outside them applies any of it.
// If none does, the rest of the source says nothing about their cluster, and must not serve as their inventory.
func (r *Result) narrow(wanted folders, files *inventory) (found bool) {
	p := part{wanted, map[*Root]bool{}}
	r.Clusters = slices.DeleteFunc(r.Clusters, func(c *Cluster) bool {
		var kept, others []*Object
		for _, o := range c.Objects {
			if p.hasObject(o) {
				kept = append(kept, o)
			} else {
				others = append(others, o)
			}
		}
		c.Objects, c.Context = kept, slices.Concat(c.Context, others)
		c.Roots = slices.DeleteFunc(c.Roots, func(root *Root) bool { return !p.touches(root) })
		return len(c.Roots) == 0
	})
	r.Unknown = slices.DeleteFunc(r.Unknown, func(u *Unknown) bool {
		shapesThem := p.touches(u.Root) && (u.Failure != nil || !u.isElsewhere())
		return !p.hasRoot(u.Root) && !wanted.hold(u.File) && !shapesThem
	})
	r.listUnknown()
	r.Unused = slices.DeleteFunc(r.Unused, func(name string) bool { return !wanted.hold(name) })
	r.Unreadable = slices.DeleteFunc(r.Unreadable, func(f Failure) bool { return !wanted.hold(f.File) })
	r.Skipped = 0
	for _, f := range files.list {
		if wanted.hold(f.name) && !r.parts[f.name] {
			r.Skipped += len(f.Skipped)
		}
	}
	appliedFromOutside := func(root *Root) bool { return root.Definition != nil && !p.hasObject(root.Definition) }
	return slices.ContainsFunc(r.Clusters, func(c *Cluster) bool {
		return (len(c.Objects) > 0 || len(r.Unknown) > 0) && slices.ContainsFunc(c.Roots, appliedFromOutside)
	})
}

// isElsewhere reports whether a gap lies in one of the files that its root builds, rather than in the root's unit.
func (u *Unknown) isElsewhere() bool {
	return u.Root == nil || u.Root.Definition == nil || u.Root.Definition.Locate().File != u.File
}
