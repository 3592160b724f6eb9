package pr

import "github.com/remit/remit/internal/decide"

// describeNamespaces says what one cluster has, after the change, around the objects that the change touches.
func (f *Facts) describeNamespaces(cluster string, entries []*Entry) {
	all := make([]decide.Transition, len(entries))
	for i, e := range entries {
		// A Namespace is not known to be deleted if an unknown source may still hold it.
		mayRemain := f.Incomplete[cluster].After.Covers(e.Before.Ref().Name)
		all[i] = decide.Transition{Before: e.before(), After: e.After, Deleted: decide.Deletes(e.Removal) && !mayRemain}
	}
	decide.AddSurroundings(&f.ForgeInput, cluster, all)
}
