package check

import (
	"context"
	"os"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/report"
)

// Input is the objects that some paths stand for, and what stood in the way.
type Input struct {
	// Sets holds the objects of each cluster.
	Sets []*render.Cluster
	// Unchecked, Trusted, Coverage and Faults are as in a [report.Result].
	Unchecked, Trusted []report.Finding
	Coverage           report.Coverage
	Faults             []diag.Fault
	Skipped            int
	// Unrendered and RenderBlock are as in a [report.Result] too.
	Unrendered  []report.Unrendered
	RenderBlock string
	// Notes are for a person to read. They decide nothing.
	Notes []string

	// folders holds the rendering of each repository.
	folders []*render.Folders
}

// Load renders the folders among paths, and reads the rest as plain files.
func Load(ctx context.Context, settings bundles.Settings, paths []string, opts Options) (*Input, error) {
	if err := KnownCluster(settings, opts.Cluster); err != nil {
		return nil, err
	}
	var files, folders []string
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil && info.IsDir() && path != "-" && !opts.Plain {
			folders = append(folders, path)
		} else {
			files = append(files, path)
		}
	}
	read := manifests.Read(files, opts.Options)
	results, err := render.OnDisk(ctx, folders, opts.Root, opts.Excludes, render.Options{
		Settings: settings, CacheDir: opts.CacheDir, Branch: opts.Branch, Edited: opts.Edited, Progress: opts.Progress, Previous: opts.previous,
		Outlines: opts.Outlines,
	})
	if err != nil {
		return nil, err
	}
	in := FromRendered(results, settings, opts.Strict || settings.Render.Strict)
	in.Faults, in.Skipped = slices.Concat(read.Faults, in.Faults), in.Skipped+len(read.Skipped)
	in.add(&render.Cluster{Objects: rendered.Plain(read.Items)})
	in.narrow(opts.Cluster)
	return in, in.defaultNamespace(opts.Namespace)
}

// FromRendered gives folders that have been rendered as the input of a check.
func FromRendered(results []*render.Folders, settings bundles.Settings, strict bool) *Input {
	in := &Input{folders: results}
	for _, result := range results {
		in.addRendered(result, settings, strict)
	}
	in.explainCoverage(results, settings)
	return in
}

func (in *Input) addRendered(result *render.Folders, settings bundles.Settings, strict bool) {
	paths := decide.Paths(result.Path)
	for _, cluster := range result.Clusters {
		in.add(paths.Cluster(cluster))
	}
	unchecked, trusted := paths.Gaps(result.Gaps, settings, strict)
	in.Unchecked, in.Trusted = append(in.Unchecked, unchecked...), append(in.Trusted, trusted...)
	complete, sources := result.Coverage()
	in.Coverage.Rendered += complete
	in.Coverage.Sources += sources
	for _, fault := range paths.Faults(result.Unreadable) {
		in.Notes = append(in.Notes, report.Unapplied(fault))
	}
	in.addFailures(paths, result.Failures)
	in.Skipped += result.Skipped
	if result.Assumed != "" {
		in.Notes = append(in.Notes, result.Assumed+" was taken to mean this repository; list it under render.repositories in remit.yaml to be sure")
	}
	for _, file := range result.Unused {
		in.Notes = append(in.Notes, report.Unused(result.Path(file)))
	}
}

// add joins a set with its namesake.
func (in *Input) add(set *render.Cluster) {
	i := slices.IndexFunc(in.Sets, func(s *render.Cluster) bool { return s.Name == set.Name })
	switch {
	case len(set.Objects) == 0:
	case i < 0:
		in.Sets = append(in.Sets, set)
	default:
		in.Sets[i].Objects, in.Sets[i].Context = append(in.Sets[i].Objects, set.Objects...), slices.Concat(in.Sets[i].Context, set.Context)
		in.Sets[i].Incomplete = slices.Concat(in.Sets[i].Incomplete, set.Incomplete)
	}
}

// narrow leaves out the other clusters if the repository has the named one, and
// takes the objects that nothing ties to a declared cluster to be in it.
func (in *Input) narrow(cluster string) {
	if cluster == "" {
		return
	}
	if slices.ContainsFunc(in.Sets, func(s *render.Cluster) bool { return s.Name == cluster }) {
		in.Sets = slices.DeleteFunc(in.Sets, func(s *render.Cluster) bool { return s.Name != cluster && s.Name != "" })
	}
	for i := range in.Sets {
		if set := in.Sets[i]; set.Name == "" {
			set.Name, set.Declared = cluster, cluster
		} else if set.Declared == "" {
			set.Declared = cluster
		}
	}
}

func (in *Input) defaultNamespace(namespace string) error {
	if namespace == "" {
		return nil
	}
	if err := manifests.CheckNamespace(namespace); err != nil {
		return err
	}
	for _, set := range in.Sets {
		var scopes manifests.Scopes
		for _, o := range set.Objects {
			scopes.Learn(o.Value)
		}
		set.Context = slices.Clone(set.Context)
		for _, objects := range [][]*render.Object{set.Objects, set.Context} {
			for i, o := range objects {
				// An AdmissionReview is what a cluster was sent, and stays as it is.
				if ref := o.Value.Ref(); o.Request == nil && ref.Namespace == "" && scopes.Namespaced(ref) {
					placed := *o
					placed.Value = nested.With(o.Value, namespace, "metadata", "namespace")
					objects[i] = &placed
				}
			}
		}
	}
	return nil
}
