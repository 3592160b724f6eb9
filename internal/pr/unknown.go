package pr

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
	"github.com/remit/remit/internal/report"
)

// The values of bundles.Change.Coverage.
const (
	fileJudged  = "judged"
	fileUnused  = "unused"
	fileUnknown = "unknown"
)

// incomplete says where one cluster may have objects that were not rendered.
type incomplete struct {
	Before rendered.Incomplete `json:"before,omitempty"`
	After  rendered.Incomplete `json:"after,omitempty"`
}

func (f *Facts) noteIncomplete(cluster string, c *render.Comparison) {
	sides := incomplete{clusterOf(c.Before, cluster).Incomplete, clusterOf(c.After, cluster).Incomplete}
	if len(sides.Before)+len(sides.After) == 0 {
		return
	}
	if f.Incomplete == nil {
		f.Incomplete = map[string]incomplete{}
	}
	f.Incomplete[cluster] = sides
}

// addUnknown accounts for what the renderer could not follow or build. A change to it needs an approval,
// unless it leaves a root that does not build, which no approval can mend. The rest is not this change's doing.
func (f *Facts) addUnknown(c *render.Comparison, known map[string]sources) {
	changes, unchanged := c.Unknowns(func(cluster string, key unit.Key) bool { return known[cluster].altered(key) })
	f.Coverage.Rendered, f.Coverage.Sources = c.After.Coverage()
	for i := range f.Changes {
		change := &f.Changes[i]
		if change.Coverage = fileUnused; c.Rendered(change.Path) || c.Rendered(change.OldPath) {
			change.Coverage = fileJudged
		}
	}
	for _, change := range changes {
		u := cmp.Or(change.After, change.Before)
		f.markUnknown(append(change.Files, u.File)...)
		for _, key := range u.Reads {
			if e := known[u.Cluster].entries[key]; e != nil && !e.Same {
				f.markUnknown(e.locate(nil).File)
			}
		}
		if change.After == nil || u.Failure == nil {
			f.UnknownSources = append(f.UnknownSources, f.unknownSource(change))
		} else if fault := u.Failure.Named(); !slices.Contains(f.Faults, fault) {
			f.Faults = append(f.Faults, fault)
		}
	}
	f.addMovedSources(c)
	f.noteUnchanged(c, unchanged)
}

func (f *Facts) markUnknown(files ...string) {
	for i, change := range f.Changes {
		if slices.Contains(files, change.Path) || change.OldPath != "" && slices.Contains(files, change.OldPath) {
			f.Changes[i].Coverage = fileUnknown
		}
	}
}

func (f *Facts) unknownSource(change render.UnknownChange) bundles.UnknownSource {
	u := cmp.Or(change.After, change.Before)
	source := bundles.UnknownSource{Source: u.Source, Hint: u.Hint, Object: u.Unit, Cluster: u.Cluster, File: u.File, Line: u.Line}
	switch {
	case u.Failure != nil:
		source.Status, source.What = "modified", "it did not build before this change, so there is nothing to compare with: "+u.What
	case change.After == nil:
		source.Status, source.What = "deleted", "it removes or replaces "+u.What
	case change.Before == nil:
		source.Status, source.What = "added", "it brings in "+u.What
	default:
		source.Status, source.What = "modified", "it affects "+u.What
	}
	for _, e := range f.Entries {
		if e.hiddenBy == u {
			source.Hides = append(source.Hides, e.Before.Ref())
		}
	}
	return source
}

// addMovedSources covers a source that no unit in the repository refers to. A unit that was
// made outside of it may, as after a bootstrap by Terraform, so to point it elsewhere is an unknown change.
func (f *Facts) addMovedSources(c *render.Comparison) {
	for i, change := range f.Objects {
		e, key := f.Entries[i], unit.KeyOf(change.After)
		url, contents := flux.Location(e.After)
		_, earlier := flux.Location(e.before())
		isNew := earlier == nil && key.Name != flux.Bootstrap
		moved := !reflect.DeepEqual(contents, earlier) || len(e.Unresolved) > 0
		if contents == nil || isNew || !moved || c.Referred(e.Cluster, key) {
			continue
		}
		f.markUnknown(change.File)
		f.UnknownSources = append(f.UnknownSources, bundles.UnknownSource{
			Source: remote.Display(url), Status: "modified", Object: e.After.Ref(), Cluster: e.Cluster, File: change.File, Line: change.Line,
			What: "it changes what this source provides, and the repository does not show what applies that",
			Hint: "commit the Kustomization or HelmRelease that refers to it",
		})
	}
}

func (f *Facts) noteUnchanged(c *render.Comparison, unchanged []*render.Unknown) {
	note := func(text string) {
		if !slices.Contains(f.Notes, text) {
			f.Notes = append(f.Notes, text)
		}
	}
	for _, u := range unchanged {
		if u.Failure != nil {
			note("broken before this change, and not checked: " + u.Failure.Error())
		} else {
			note("some sources that this change does not affect could not be rendered; 'remit check' lists them")
		}
	}
	for _, failure := range c.After.Unreadable {
		if slices.ContainsFunc(f.Changes, func(change bundles.Change) bool { return change.Path == failure.File }) {
			note(report.Unapplied(failure.Named()))
		}
	}
}

// addUnjudged makes an unknown change of each object that a denying cluster rule cannot judge, because
// it reads a value or looks for an object that is out of sight. No retry would mend that, but a person can vouch for it.
func (f *Facts) addUnjudged(ctx context.Context, cluster *bundles.Bundle) error {
	if len(f.Incomplete) == 0 && !slices.ContainsFunc(f.Entries, func(e *Entry) bool { return len(e.Unknown) > 0 }) {
		return nil
	}
	var result report.Result
	if _, err := f.judgeClusters(ctx, cluster, f.At, &result); err != nil {
		return err
	}
	for _, found := range result.Unchecked {
		if found.Level != diag.Error || f.vouchesFor(found) {
			continue
		}
		f.markUnknown(found.File)
		f.UnknownSources = append(f.UnknownSources, bundles.UnknownSource{
			Status: "modified", What: "rule " + found.Rule + " cannot judge it: " + strings.TrimSpace(found.Message), Rule: found.Rule,
			Object: bundles.ObjectRef(found.Object), Cluster: found.Cluster, File: found.File, Line: found.Line,
		})
	}
	return nil
}

// vouchesFor reports whether an unknown change stands for a cluster rule that could not be decided.
func (f *Facts) vouchesFor(unchecked report.Finding) bool {
	return slices.ContainsFunc(f.UnknownSources, func(u bundles.UnknownSource) bool {
		return u.Rule != "" && u.Rule == unchecked.Rule && u.Cluster == unchecked.Cluster && u.Object == bundles.ObjectRef(unchecked.Object)
	})
}
