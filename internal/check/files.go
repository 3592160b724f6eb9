package check

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/report"
)

// Options adjusts [Files].
type Options struct {
	manifests.Options
	// Cluster names one of the clusters in the policy's remit.yaml, or is empty.
	Cluster string
	// Namespace goes to the namespaced objects that have none.
	Namespace string
	Now       time.Time

	// Plain reads folders as files, and renders nothing.
	Plain bool
	// Strict leaves the result undecided if the renderer could not follow something.
	Strict bool
	// Root, Branch and CacheDir are for the renderer, and may be empty.
	Root, Branch, CacheDir string
	// Progress may be nil. See [render.Options].
	Progress func(done, total int)

	// previous is an earlier rendering of the same paths, whose builds can serve again.
	previous *render.Result
}

// Files judges the objects that [Load] finds. What cannot be read is a fault in
// the result, and so is finding no object.
func Files(ctx context.Context, bundle *bundles.Bundle, paths []string, opts Options) (*report.Result, error) {
	opts.Outlines = true
	in, err := Load(ctx, bundle.Settings(), paths, opts)
	if err != nil {
		return nil, err
	}
	defer paceCollector(bundle.Rules())()
	result, err := Run(ctx, bundle, in.Sets, opts.Now, opts.Strict || bundle.Settings().Render.Strict)
	if err != nil {
		return nil, err
	}
	result.Skipped, result.Faults, result.Notes = in.Skipped, in.Faults, in.Notes
	result.Unchecked, result.Trusted, result.Coverage = append(result.Unchecked, in.Unchecked...), in.Trusted, in.Coverage
	result.Unrendered, result.RenderBlock = in.Unrendered, in.RenderBlock
	if len(bundle.Rules()) == 0 {
		result.Notes = append(result.Notes, "the policy has no cluster rule, so nothing can be refused")
	}
	if result.Checked == 0 && len(result.Faults) == 0 {
		result.Faults = []diag.Fault{NoObjects(paths, result.Skipped)}
	}
	return result, nil
}

func objects(sets []*render.Cluster) (count int) {
	for _, set := range sets {
		count += len(set.Objects)
	}
	return count
}

// KnownCluster refuses a name that the policy does not define, since a
// misspelt one would switch off the rules that are scoped to the real one.
func KnownCluster(settings bundles.Settings, name string) error {
	var names []string
	for _, cluster := range settings.Clusters {
		if cluster.Name == name {
			return nil
		}
		names = append(names, cluster.Name)
	}
	if name == "" || len(names) == 0 {
		return nil
	}
	return diag.WithHint(fmt.Errorf("the policy defines no cluster named %q", name), diag.Choices(name, names))
}

// NoObjects is the fault of a check that had nothing to judge.
func NoObjects(paths []string, skipped int) diag.Fault {
	names := make([]string, len(paths))
	for i, path := range paths {
		if names[i] = path; path == "-" {
			names[i] = "standard input"
		}
	}
	fault := diag.Fault{
		Message: "no Kubernetes objects found in " + report.Clip(strings.Join(names, ", "), 200),
		Hint:    "the input is empty; in a folder, only .yaml, .yml and .json files are read",
	}
	if skipped > 0 {
		fault.Hint = "skipped " + report.Count(skipped, "document") + " of other kinds: an object has an apiVersion and a kind"
	}
	return fault
}
