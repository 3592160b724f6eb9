package pr

import (
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/codeowners"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/unit"
)

// ownership answers who owned an object before a change: the owners of the file that defined it.
// A patch, a variable or a second definition can change that object without touching the file.
type ownership struct {
	owners *codeowners.File
	// definitions holds the objects before the change, by cluster and name.
	definitions map[string]map[unit.Key][]*render.Object
	ownedRoots  map[*render.Root]bool
}

// addObjectOwners gives each changed object its owners. An owned object whose
// definition moves to another file counts as changed, because its owners lose it.
func (f *Facts) addObjectOwners(owners *codeowners.File, before *render.Result) {
	if owners.Path == "" {
		return
	}
	o := ownership{owners: owners, definitions: map[string]map[unit.Key][]*render.Object{}, ownedRoots: map[*render.Root]bool{}}
	for _, cluster := range before.Clusters {
		byName := map[unit.Key][]*render.Object{}
		for _, object := range slices.Concat(cluster.Objects, cluster.Context) {
			key := unit.KeyOf(object.Value)
			byName[key] = append(byName[key], object)
		}
		o.definitions[cluster.Name] = byName
	}
	var unchanged []*Entry
	rest := slices.Clone(f.Entries[len(f.Objects):])
	f.Entries = f.Entries[:len(f.Objects)]
	for _, e := range rest {
		if e.Same && !e.Context && o.takenOver(e) {
			f.addChange(e)
		} else {
			unchanged = append(unchanged, e)
		}
	}
	for i := range f.Objects {
		f.Objects[i].OwnerGroups = o.groups(f.Entries[i])
	}
	f.Entries = append(f.Entries, unchanged...)
}

func (o *ownership) definitionsOf(e *Entry) []*render.Object {
	return o.definitions[e.Cluster][unit.KeyOf(e.source.Value)]
}

// groups gives the owners of the definitions that an entry replaces, removes or competes with.
func (o *ownership) groups(e *Entry) (groups []bundles.OwnerGroup) {
	for _, old := range o.definitionsOf(e) {
		isAnotherDefinition := e.Before != nil && !reflect.DeepEqual(old.Value, e.Before)
		if isAnotherDefinition {
			continue
		}
		file := old.Locate().File
		if !slices.ContainsFunc(groups, func(g bundles.OwnerGroup) bool { return g.Path == file }) {
			groups = append(groups, ownerGroups(o.owners, file)...)
		}
	}
	return groups
}

// takenOver reports whether an unchanged object is now defined in a file that lacks some of its former owners.
func (o *ownership) takenOver(e *Entry) bool {
	definitions := o.definitionsOf(e)
	// Locating an object can cost a build, so objects that cannot have moved or have no owner are ruled out first.
	if slices.ContainsFunc(definitions, func(old *render.Object) bool { return sameOrigin(old, e.source) }) ||
		!slices.ContainsFunc(definitions, o.mayBeOwned) {
		return false
	}
	now := o.owners.Groups(e.source.Locate().File)
	keepsItsOwners := func(old *render.Object) bool {
		return !slices.ContainsFunc(o.owners.Groups(old.Locate().File), func(group codeowners.Group) bool {
			return !slices.ContainsFunc(now, func(other codeowners.Group) bool { return reflect.DeepEqual(other, group) })
		})
	}
	return !slices.ContainsFunc(definitions, keepsItsOwners)
}

// sameOrigin reports whether two objects come from the same plain file, or from the same build with no input changed.
func sameOrigin(before, after *render.Object) bool {
	if before.File != "" || after.File != "" {
		return before.File == after.File
	}
	for was, is := before.Root, after.Root; was != nil || is != nil; was, is = was.Parent, is.Parent {
		if was == nil || is == nil || was.Path != is.Path || was.Unit != is.Unit || !is.Reused {
			return false
		}
	}
	return true
}

// mayBeOwned reports whether any file that went into an object has owners.
func (o *ownership) mayBeOwned(object *render.Object) bool {
	isOwned := func(file string) bool { return len(o.owners.Groups(file)) > 0 }
	if object.File != "" {
		return isOwned(object.File)
	}
	for root := object.Root; root != nil; root = root.Parent {
		if _, known := o.ownedRoots[root]; !known {
			o.ownedRoots[root] = slices.ContainsFunc(root.Inputs, isOwned)
		}
		if o.ownedRoots[root] {
			return true
		}
	}
	return false
}

func ownerGroups(owners *codeowners.File, path string) (groups []bundles.OwnerGroup) {
	if path == "" {
		return nil
	}
	for _, group := range owners.Groups(path) {
		groups = append(groups, bundles.OwnerGroup{Path: path, Section: group.Section, Owners: group.Owners, Required: group.Required})
	}
	return groups
}
