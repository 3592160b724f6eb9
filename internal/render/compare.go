package render

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

// Comparison answers questions about a change from its two renderings.
type Comparison struct {
	Before, After *Result
	// changed holds the paths that differ between the two trees.
	changed       map[string]bool
	before, after side
}

// side indexes one rendering.
type side struct {
	roots   map[rootID]*Root
	unknown map[rootID][]*Unknown
	// read holds the inputs of the roots that built, and applied those of the units.
	read, applied map[string]bool
	populated     map[rootID]bool
}

// rootID is the same for a root before and after a change.
type rootID struct {
	// cluster is where the unit is, which need not be where its objects go.
	cluster string
	unit    unit.Key
	path    string
}

func idOf(root *Root) rootID {
	switch {
	case root == nil:
		return rootID{}
	case root.Definition == nil:
		return rootID{cluster: root.Cluster, path: root.Path}
	}
	return rootID{cluster: root.Parent.Cluster, unit: unit.KeyOf(root.Definition.Value)}
}

// Compare prepares to compare two renderings. It takes the paths that differ between their trees.
func Compare(before, after *Result, changed []string) *Comparison {
	c := &Comparison{Before: before, After: after, changed: map[string]bool{}, before: newSide(before), after: newSide(after)}
	for _, name := range changed {
		c.changed[name] = true
	}
	return c
}

func newSide(result *Result) side {
	s := side{roots: map[rootID]*Root{}, unknown: map[rootID][]*Unknown{}, read: map[string]bool{}, applied: map[string]bool{}, populated: map[rootID]bool{}}
	failed := map[*Root]bool{}
	for _, u := range result.Unknown {
		s.unknown[idOf(u.Root)] = append(s.unknown[idOf(u.Root)], u)
		failed[u.Root] = failed[u.Root] || u.Failure != nil && len(u.Folders) > 0
	}
	for _, cluster := range result.Clusters {
		for _, root := range cluster.Roots {
			s.roots[idOf(root)] = root
			for _, name := range root.Inputs {
				s.read[name] = s.read[name] || !failed[root]
				s.applied[name] = s.applied[name] || root.Definition != nil
			}
		}
		for _, o := range cluster.Objects {
			s.populated[idOf(o.Root)] = s.populated[idOf(o.Root)] || !o.Implied
		}
	}
	for _, name := range result.objectless {
		s.read[name] = s.applied[name]
	}
	return s
}

// Rendered reports whether a file goes into the rendered objects, before the change or after it.
func (c *Comparison) Rendered(name string) bool { return c.before.read[name] || c.after.read[name] }

// Referred reports whether some unit in the repository takes its files from a source after the change.
func (c *Comparison) Referred(cluster string, source unit.Key) bool {
	if IsSpare(cluster) {
		cluster = ""
	}
	return c.After.referred[placedKey{cluster, source}]
}

// UnknownChange is a change to something that is unknown before it, after it, or both.
type UnknownChange struct {
	// Before is nil for something new, and After for something that is gone or now known.
	Before, After *Unknown
	// Files lists the changed files that it depends on.
	Files []string
}

// Unknowns sorts what could not be rendered into that which the change affects and that which it leaves alone.
// The function reports whether the change may alter a value of an object that looks the same, because that value is not known.
func (c *Comparison) Unknowns(altered func(cluster string, key unit.Key) bool) (changes []UnknownChange, unchanged []*Unknown) {
	accounted := map[*Unknown]bool{}
	for _, u := range c.After.Unknown {
		earlier := c.before.unknown[idOf(u.Root)]
		i := slices.IndexFunc(earlier, func(old *Unknown) bool { return !accounted[old] && old.sameAs(u) })
		change := UnknownChange{After: u, Files: c.changedInputs(u)}
		if i >= 0 {
			change.Before, accounted[earlier[i]] = earlier[i], true
			change.Files = append(change.Files, c.changedInputs(earlier[i])...)
		}
		fed := slices.ContainsFunc(u.Reads, func(key unit.Key) bool { return altered(idOf(u.Root).cluster, key) })
		if len(change.Files) == 0 && !fed && (i >= 0 || c.isLeftover(u.Root)) {
			unchanged = append(unchanged, u)
		} else {
			changes = append(changes, change)
		}
	}
	for _, old := range c.Before.Unknown {
		if !accounted[old] {
			changes = c.addGone(changes, old)
		}
	}
	for i := range changes {
		slices.Sort(changes[i].Files)
		changes[i].Files = slices.Compact(changes[i].Files)
	}
	return slices.Concat(changes, c.moved(), c.unusedValues(changes)), unchanged
}

func (u *Unknown) sameAs(other *Unknown) bool {
	return u.Digest == other.Digest && u.Cluster == other.Cluster && u.StandIn == other.StandIn && (u.Failure == nil) == (other.Failure == nil)
}

// addGone joins something that was unknown with its successor, or else adds it as a change of its own.
func (c *Comparison) addGone(changes []UnknownChange, old *Unknown) []UnknownChange {
	i := slices.IndexFunc(changes, func(change UnknownChange) bool {
		return change.Before == nil && idOf(change.After.Root) == idOf(old.Root) && change.After.Source == old.Source
	})
	if i < 0 {
		return append(changes, UnknownChange{Before: old, Files: c.changedInputs(old)})
	}
	changes[i].Before, changes[i].Files = old, append(changes[i].Files, c.changedInputs(old)...)
	return changes
}

// changedInputs lists the changed files that u depends on.
func (c *Comparison) changedInputs(u *Unknown) (files []string) {
	for _, name := range u.Inputs {
		// A chart is read whole, with its README.
		if c.changed[name] && path.Ext(name) != ".md" {
			files = append(files, name)
		}
	}
	if len(u.Folders)+len(u.Imports) == 0 {
		return files
	}
	for name := range c.changed {
		unjudged := !c.Rendered(name) || c.isOtherValues(name)
		inFolder := unjudged && slices.ContainsFunc(u.Folders, func(dir string) bool { return couldBeInput(name, dir) })
		if inFolder || slices.Contains(u.Imports, path.Ext(name)) {
			files = append(files, name)
		}
	}
	return files
}

// couldBeInput reports whether a build of dir might read a file that it has not come to.
// The top of a repository holds much that no build reads, so there only YAML and JSON outside dot folders count.
func couldBeInput(name, dir string) bool {
	if dir == "." {
		return manifests.HasExtension(name) && !strings.HasPrefix(name, ".")
	}
	return tree.Under(name, dir) && path.Ext(name) != ".md"
}

func (c *Comparison) isOtherValues(name string) bool {
	return c.Before.otherValues[name] || c.After.otherValues[name]
}

// unusedValues gives a change for each values file, other than a chart's defaults, in a chart that no
// unit in the repository renders. Something outside may install the chart with that file.
func (c *Comparison) unusedValues(explained []UnknownChange) (changes []UnknownChange) {
	for _, name := range slices.Sorted(maps.Keys(c.changed)) {
		if !c.isOtherValues(name) || c.before.applied[name] || c.after.applied[name] ||
			slices.ContainsFunc(explained, func(other UnknownChange) bool { return slices.Contains(other.Files, name) }) {
			continue
		}
		u := &Unknown{Gap: Gap{
			Position: Position{File: name}, Source: name, What: "a chart's values file that no HelmRelease or Application in this repository uses",
			Hint: "commit the HelmRelease or Application that uses it",
		}}
		changes = append(changes, UnknownChange{Before: u, After: u, Files: []string{name}})
	}
	return changes
}

// Leftover reports whether an object of the later rendering is there only because the unit
// that applied its files was retired. Nobody changed those files, and nothing applies them now.
func (c *Comparison) Leftover(o *Object) bool {
	if o.File != "" {
		return c.isLeftover(&Root{Path: o.Root.Path, Cluster: o.Root.Cluster, Inputs: []string{o.File}})
	}
	return c.isLeftover(o.Root)
}

func (c *Comparison) isLeftover(root *Root) bool {
	if root == nil || c.before.roots[idOf(root)] != nil || slices.ContainsFunc(root.Inputs, func(name string) bool { return c.changed[name] }) {
		return false
	}
	if root.Definition != nil {
		return c.Leftover(root.Definition)
	}
	wasApplied := slices.ContainsFunc(root.Inputs, func(name string) bool { return c.before.applied[name] })
	return IsSpare(root.Cluster) || wasApplied && clusterByPath(root.Path) == ""
}

// HiddenBy gives what the change put in place of an object that is no longer rendered, so
// that the object is unknown rather than removed. It is nil if the object is really gone.
func (c *Comparison) HiddenBy(o *Object) *Unknown {
	root := o.Root
	for root.Parent != nil && c.after.roots[idOf(root)] == nil {
		root = root.Parent
	}
	id := idOf(root)
	hides := func(u *Unknown) bool {
		return !u.StandIn && (o.File == "" || u.Failure == nil || len(u.Folders) > 0 || u.File == o.File)
	}
	// In a root that was partly unknown before, what leaves the known part is judged as removed.
	if slices.ContainsFunc(c.before.unknown[id], hides) && c.after.populated[id] {
		return nil
	}
	for _, u := range c.after.unknown[id] {
		if hides(u) && !slices.ContainsFunc(c.before.unknown[id], u.sameAs) {
			return u
		}
	}
	return nil
}
