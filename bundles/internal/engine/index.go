package engine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"

	"github.com/remit/remit/bundles/internal/join"
)

// index files the inventory's objects by the keys of one column. It is made when a rule first needs it, and follows every change.
type index struct {
	column  join.Column
	objects map[int]map[*node]struct{}
	// idle counts the changes since a rule last used it.
	idle int
}

// An index is dropped, to be made again on demand, once it has followed this many changes for each
// object of the inventory, and some more, without being used. Its rule may have left the policy.
const idleChangesPerObject, idleChanges = 10, 10_000

func (x *index) covers(path []string) bool {
	return len(path) == len(x.column.Location) && x.column.Location.Overlaps(path)
}

// file adds an object to the index or takes it out. It fails for one that is not JSON.
func (x *index) file(n *node, present bool) error {
	term, err := n.convert()
	if err != nil {
		return err
	}
	for _, key := range x.column.Keys(term.Value) {
		if x.objects[key] == nil {
			x.objects[key] = map[*node]struct{}{}
		}
		if present {
			x.objects[key][n] = struct{}{}
			continue
		}
		if delete(x.objects[key], n); len(x.objects[key]) == 0 {
			delete(x.objects, key)
		}
	}
	return nil
}

// refile adds the object at a path, if there is one, to every index or takes it out.
func (inv *Inventory) refile(path []string, present bool) {
	n, rest := inv.root.descend(path)
	if len(rest) > 0 || n.object == nil {
		return
	}
	for id, x := range inv.indexes {
		if !x.covers(path) {
			continue
		}
		if present {
			x.idle++
		}
		if x.idle > idleChangesPerObject*inv.root.size+idleChanges || x.file(n, present) != nil {
			delete(inv.indexes, id)
		}
	}
}

// index returns a column's index, or nil if it cannot be made.
func (inv *Inventory) index(column join.Column) *index {
	if x := inv.indexes[column.ID]; x != nil {
		x.idle = 0
		return x
	}
	x, complete := &index{column: column, objects: map[int]map[*node]struct{}{}}, true
	inv.root.each(func(n *node) {
		complete = complete && (!x.covers(n.path) || x.file(n, true) == nil)
	})
	if !complete {
		return nil
	}
	if inv.indexes == nil {
		inv.indexes = map[string]*index{}
	}
	inv.indexes[column.ID] = x
	return x
}

// narrow returns the level of the inventory at a path with only the objects that can matter to
// a rule, given its input. It returns nil if the rule must see all that is there, or might as well.
func (inv *Inventory) narrow(path []string, joins *join.Joins, input ast.Value) *ast.Term {
	if inv == nil || joins == nil {
		return nil
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	level, rest := inv.root.descend(path)
	if len(rest) > 0 || len(level.children) == 0 {
		return nil
	}
	var buckets []map[*node]struct{}
	for _, scan := range joins.Scans {
		if !scan.Location.Overlaps(path) {
			continue
		}
		candidates, ok := inv.candidates(scan, input, level.size)
		if !ok {
			return nil
		}
		buckets = append(buckets, candidates...)
	}
	if !inv.guardsHold(joins.Guards, input) {
		return nil
	}
	var view node
	for _, bucket := range buckets {
		for n := range bucket {
			if len(n.path) > len(path) && slices.Equal(n.path[:len(path)], path) {
				view.graft(n.path[len(path):], n)
			}
		}
	}
	term, _ := view.convert() // Each object was converted when it was filed.
	return term
}

// candidates looks up the objects that meet the scan's most selective condition. It fails unless they are fewer than limit.
func (inv *Inventory) candidates(scan join.Scan, input ast.Value, limit int) (best []map[*node]struct{}, ok bool) {
	for _, condition := range scan.Conditions {
		x := inv.index(condition.Column)
		if x == nil {
			return nil, false
		}
		var buckets []map[*node]struct{}
		count := 0
		for _, key := range condition.Keys(input) {
			buckets, count = append(buckets, x.objects[key]), count+len(x.objects[key])
		}
		if count < limit {
			best, limit, ok = buckets, count, true
		}
	}
	return best, ok
}

func (inv *Inventory) guardsHold(guards []join.Column, input ast.Value) bool {
	for _, guard := range guards {
		if guard.Location == nil {
			if len(guard.Keys(input)) > 0 {
				return false
			}
		} else if x := inv.index(guard); x == nil || len(x.objects[join.Misfit]) > 0 {
			return false
		}
	}
	return true
}

// graft puts an object that has been converted at a path.
func (n *node) graft(path []string, object *node) {
	for _, key := range path {
		n = n.child(key)
	}
	n.term = object.term
}
