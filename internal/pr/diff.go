package pr

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/diff"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// diff gives the rendered difference. The findings say which objects the cluster would refuse.
func (f *Facts) diff(findings []report.Finding) *diff.Diff {
	changes := make([]diff.Change, len(f.Objects))
	for i, change := range f.Objects {
		changes[i] = diff.Change{ObjectChange: change, Immutable: f.Entries[i].Immutable}
		for _, found := range findings {
			refuses := found.Level == diag.Error && found.Cluster == change.Cluster && found.Object == report.Object(change.After.Ref())
			if refuses && !slices.Contains(changes[i].RefusedBy, found.Rule) {
				changes[i].RefusedBy = append(changes[i].RefusedBy, found.Rule)
			}
		}
	}
	return diff.New(changes, f.UnknownSources)
}

// Draft is what the changes in a work tree would do, before they are a pull request.
type Draft struct {
	*diff.Diff
	// Base is the commit that they are compared with.
	Base     string          `json:"base"`
	Coverage report.Coverage `json:"coverage,omitzero"`
	Faults   []diag.Fault    `json:"errors"`
	Notes    []string        `json:"notes,omitempty"`

	// clusters names those that the repository has, changed or not.
	clusters []string
}

// CompareWorkTree compares a work tree with the commit at which its branch left base, or the default branch if
// base is empty. With a cluster bundle, which may be nil, it also says which objects would be refused.
func CompareWorkTree(ctx context.Context, repo *gitrepo.Repo, base string, cluster *bundles.Bundle, opts render.Options) (*Draft, error) {
	fork, err := forkPoint(ctx, repo, base)
	if err != nil {
		return nil, err
	}
	now, err := repo.Snapshot(ctx)
	if err != nil {
		return nil, err
	}
	changes, err := repo.Diff(ctx, fork, now)
	if err != nil {
		return nil, err
	}
	f := &Facts{}
	for _, change := range changes {
		f.Changes = append(f.Changes, bundles.Change{Path: change.Path, OldPath: change.OldPath, Status: change.Status})
	}
	renderings, err := (&Gate{Repo: repo}).readObjects(ctx, span{before: fork, after: now}, opts, f)
	if err != nil {
		return nil, err
	}
	var judged report.Result
	if cluster != nil {
		if _, err := f.judgeClusters(ctx, cluster, time.Now(), &judged); err != nil {
			return nil, err
		}
	}
	return &Draft{
		Diff: f.diff(judged.Findings), Base: fork, Coverage: f.Coverage, Faults: append([]diag.Fault{}, f.Faults...), Notes: f.Notes,
		clusters: slices.DeleteFunc(clusterNames(renderings.Before, renderings.After), func(name string) bool { return name == "" }),
	}, nil
}

func forkPoint(ctx context.Context, repo *gitrepo.Repo, base string) (commit string, err error) {
	head, err := repo.Resolve(ctx, "HEAD")
	if err != nil {
		return "", diag.WithHint(err, "run it in a git work tree that has a commit")
	}
	if base == "" {
		if base, err = repo.DefaultBranch(ctx); err != nil {
			return "", err
		}
	}
	if commit, err = repo.Resolve(ctx, base); err != nil {
		return "", diag.WithHint(err, "name a branch, tag or commit that this clone has")
	}
	return repo.MergeBase(ctx, commit, head)
}

// Keep narrows the difference to the named cluster and the objects that are in all clusters. An empty name keeps all.
func (d *Draft) Keep(cluster string) error {
	if cluster == "" {
		return nil
	}
	if !slices.Contains(d.clusters, cluster) {
		return diag.WithHint(fmt.Errorf("the repository has no cluster named %q", cluster), diag.Choices(cluster, d.clusters))
	}
	d.Clusters = slices.DeleteFunc(d.Clusters, func(c *diff.Cluster) bool { return c.Name != cluster && c.Name != "" })
	return nil
}

// Unknown reports whether the changes affect something that could not be rendered, and that the policy does not accept.
func (d *Draft) Unknown(settings bundles.Settings) bool {
	return slices.ContainsFunc(d.Clusters, func(c *diff.Cluster) bool {
		return slices.ContainsFunc(c.Unknown, func(u bundles.UnknownSource) bool {
			_, accepted := settings.Unknown.Accepts(u.Source)
			return !accepted
		})
	})
}

// WriteText prints the difference, and a summary that says how much was covered.
func (d *Draft) WriteText(w io.Writer, withNoise bool) {
	d.Diff.WriteText(w, withNoise)
	(&report.Result{Notes: d.Notes}).WriteOmissions(w)
	summary := []string{fmt.Sprintf("Compared with %s: %s.", forge.Short(d.Base), d.Summary())}
	if len(d.Faults) > 0 {
		summary = append(summary, report.Count(len(d.Faults), "input")+" could not be read, so that is not all.")
	}
	if d.Coverage.Sources > 0 {
		summary = append(summary, d.Coverage.String())
	}
	fmt.Fprintln(w, strings.Join(summary, " "))
}
