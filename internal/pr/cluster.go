package pr

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// clusterChange is what a change does to one cluster.
type clusterChange struct {
	before, after render.Cluster
	// judged has the objects that are no mere context.
	judged []decide.Change
}

// judgeClusters adds the findings that the change introduces, and counts those that were there before.
func (f *Facts) judgeClusters(ctx context.Context, bundle *bundles.Bundle, now time.Time, result *report.Result) (existing int, err error) {
	byName := map[string]*clusterChange{}
	var clusters []*clusterChange
	for _, e := range f.Entries {
		if byName[e.Cluster] == nil {
			byName[e.Cluster] = &clusterChange{
				before: render.Cluster{Name: e.Cluster, Declared: e.Cluster, Incomplete: f.Incomplete[e.Cluster].Before},
				after:  render.Cluster{Name: e.Cluster, Declared: e.Cluster, Incomplete: f.Incomplete[e.Cluster].After},
			}
			clusters = append(clusters, byName[e.Cluster])
		}
		byName[e.Cluster].add(e)
	}
	for _, c := range clusters {
		verdicts, err := decide.Changes(ctx, decide.NewPreview(bundle, &c.before, now), decide.NewPreview(bundle, &c.after, now), c.judged)
		if err != nil {
			return 0, err
		}
		for i, change := range c.judged {
			if change.After == nil {
				change.After = change.Before
			}
			existing += verdicts[i].Record(result, c.after.Name, change.After)
		}
	}
	return existing, nil
}

func (c *clusterChange) add(e *Entry) {
	object := func(value bundles.Object, unknown [][]string) *render.Object {
		if value == nil {
			return nil
		}
		return &render.Object{Value: value, Unknown: unknown, Locate: func(path ...string) diag.Position { return e.locate(path) }}
	}
	change := decide.Change{Before: object(e.Before, e.UnknownBefore), After: object(e.After, e.Unknown)}
	if e.Same {
		change.Before = change.After
	}
	if len(e.Unresolved) > 0 && change.Before != nil {
		// The same placeholder may now stand for something else, so it is no excuse that it was unknown before.
		change.Before = object(change.Before.Value, slices.DeleteFunc(slices.Clone(change.Before.Unknown), func(path []string) bool {
			return slices.ContainsFunc(e.Unresolved, func(other []string) bool { return slices.Equal(path, other) })
		}))
	}
	if change.Before != nil {
		c.before.Objects = append(c.before.Objects, change.Before)
	}
	if change.After != nil {
		c.after.Objects = append(c.after.Objects, change.After)
	}
	if e.Removal == bundles.RemovalReplaced {
		// The cluster sees a new object, so it excuses nothing that the old one had.
		change.Before = nil
	}
	if !e.Context && change != (decide.Change{}) {
		c.judged = append(c.judged, change)
	}
}
