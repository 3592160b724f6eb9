package scaffold

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/allowlist"
)

// Fitting is a policy whose remit.yaml was written for one repository, and what was chosen for it.
type Fitting struct {
	// Policy is the policy to write.
	Policy fs.FS
	// Clusters are those that were found. Outside counts the objects that lie
	// outside their roots. If there are any, the roots are only written as comments.
	Clusters []bundles.Cluster
	Outside  int
	// Incomplete says that Argo CD may have further clusters. The clusters are then only written as comments.
	Incomplete bool
	Render     bundles.RenderSettings
	// Broken counts, by rule, the findings that the repository has already. Those rules are set to warn.
	Broken map[string]int
	// Rendered of the Sources could be rendered in full without fetching. They hold Objects.
	Rendered, Sources, Objects int
	// Faults are what could not be read or built.
	Faults []diag.Fault
}

// Fit reads the repository in dir and fits the shipped policy to it. It contacts
// nothing, so it cannot see what lies behind a remote chart, base or repository.
func Fit(ctx context.Context, shipped fs.FS, dir string, opts check.Options) (*Fitting, error) {
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		return nil, diag.WithHint(fmt.Errorf("%s is not a folder", dir), "give --from a checkout of the GitOps repository")
	}
	policy, err := compile(shipped)
	if err != nil {
		return nil, err
	}
	bundle := policy.Bundle(bundles.GateCluster)
	s := &survey{dir: dir, opts: opts, settings: bundle.Settings()}
	if err := s.findOwnSources(ctx); err != nil {
		return nil, err
	}
	f := &Fitting{Broken: map[string]int{}}
	if f.Clusters, f.Outside, err = s.findClusters(ctx); err != nil {
		return nil, err
	}
	f.Incomplete = s.asksArgoForClusters()
	f.Render, _ = allowlist.Extend(s.settings.Render, s.result.Gaps)
	in := check.FromRendered([]*render.Folders{s.result}, s.settings, false)
	result, err := check.Run(ctx, bundle, in.Sets, time.Now(), false)
	if err != nil {
		return nil, err
	}
	if result.Checked == 0 && len(s.result.Unknown) == 0 {
		fault := check.NoObjects([]string{dir}, in.Skipped)
		return nil, diag.WithHint(errors.New(fault.Message), "give --from the top of a GitOps repository")
	}
	for _, finding := range result.Findings {
		// A built-in check, such as that of a misspelt workload, has no setting.
		isRule := slices.ContainsFunc(bundle.Rules(), func(r bundles.Rule) bool { return r.ID == finding.Rule })
		if finding.Level == diag.Error && !finding.Failed && isRule {
			f.Broken[finding.Rule]++
		}
	}
	f.Rendered, f.Sources, f.Objects, f.Faults = in.Coverage.Rendered, in.Coverage.Sources, result.Checked, in.Faults
	return f, f.write(shipped)
}

// write makes the policy, and compiles it so that no broken one reaches the user's folder.
func (f *Fitting) write(shipped fs.FS) error {
	files := fstest.MapFS{}
	err := fs.WalkDir(shipped, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := fs.ReadFile(shipped, name)
		if name == settingsFile {
			data = []byte(f.settings(string(data)))
		}
		files[name] = &fstest.MapFile{Data: data}
		return err
	})
	if err != nil {
		return err
	}
	f.Policy = files
	_, err = compile(files)
	return err
}

func compile(files fs.FS) (*bundles.Policy, error) {
	policy, report := bundles.Compile(files)
	for _, problem := range report.Problems {
		if problem.Level == diag.Error {
			return nil, fmt.Errorf("the policy would not pass the lint: %s: %s", problem.Position, problem.Message)
		}
	}
	return policy, nil
}
