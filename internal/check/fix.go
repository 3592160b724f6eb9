package check

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/fix"
	"github.com/remit/remit/internal/render"
)

// PlanFixes works out the proven edits for the findings that [Files] would give. It writes nothing.
func PlanFixes(ctx context.Context, bundle *bundles.Bundle, paths []string, opts Options) (*fix.Plan, error) {
	if slices.Contains(paths, "-") {
		return nil, diag.WithHint(errors.New("standard input cannot be fixed"), "name the files or folders that it was made from")
	}
	d := &disk{bundle: bundle, paths: paths, opts: opts, previous: map[string]*render.Result{}}
	before, err := d.Render(ctx, nil)
	if err != nil {
		return nil, err
	}
	return fix.Find(ctx, d, before, nil)
}

// WriteFixes saves a plan's files. It saves none if one has changed since it was read.
func WriteFixes(plan *fix.Plan) error {
	modes := make([]os.FileMode, len(plan.Files))
	for i, file := range plan.Files {
		info, err := os.Stat(file.Name)
		if err != nil {
			return err
		}
		if modes[i] = info.Mode().Perm(); modes[i]&0o200 == 0 {
			return diag.WithHint(fmt.Errorf("%s is read-only, so no file was changed", file.Name), "make it writable, or use --dry-run")
		}
		if now, err := os.ReadFile(file.Name); err != nil || !bytes.Equal(now, file.Before) {
			return diag.WithHint(fmt.Errorf("%s changed while it was being fixed, so no file was changed", file.Name), "run the command again")
		}
	}
	for i, file := range plan.Files {
		if err := atomicfile.Write(file.Name, file.After, modes[i]); err != nil {
			return fmt.Errorf("%w (%d of %d files were fixed before it)", err, i, len(plan.Files))
		}
	}
	return nil
}

// disk is the [fix.Repository] of the paths that a user named. Its files go by their paths from the working directory.
type disk struct {
	bundle *bundles.Bundle
	paths  []string
	opts   Options
	// previous holds the last rendering of each whole repository, whose builds serve again.
	previous map[string]*render.Result
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

// editName gives the one name of a file, however links and ".." lead to it.
func editName(file string) (string, error) {
	name, err := realPath(file)
	if err != nil {
		return "", err
	}
	if here, err := realPath("."); err == nil {
		if relative, err := filepath.Rel(here, name); err == nil {
			name = relative
		}
	}
	return filepath.ToSlash(name), nil
}

func (d *disk) Read(_ context.Context, file string) (name string, content []byte, err error) {
	if name, err = editName(file); err != nil {
		return "", nil, err
	}
	if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() {
		return "", nil, fmt.Errorf("%s is not a regular file", file)
	}
	content, err = os.ReadFile(name)
	return name, content, err
}

func (d *disk) Render(ctx context.Context, edited map[string][]byte) (*fix.State, error) {
	opts, settings := d.opts, d.bundle.Settings()
	opts.Edited = map[string][]byte{}
	for name, content := range edited {
		file, err := realPath(name)
		if err != nil {
			return nil, err
		}
		opts.Edited[file] = content
	}
	in, err := Load(ctx, settings, d.paths, opts)
	if err != nil {
		return nil, err
	}
	if len(in.folders) == 1 {
		d.opts.previous = in.folders[0].Result
	}
	state := &fix.State{Unproven: map[string]string{}}
	for _, fault := range in.Faults {
		state.Problems = append(state.Problems, fault.File+": "+fault.Message)
	}
	bundle := d.bundle.ForOneBatch()
	for _, set := range in.Sets {
		preview := decide.NewPreview(bundle, set, opts.Now)
		subjects, err := fix.Subjects(ctx, set, func(o *render.Object) decide.Verdict { return preview.Create(ctx, o, true) })
		if err != nil {
			return nil, err
		}
		state.Judged = append(state.Judged, subjects...)
	}
	if edited == nil && !state.HasPatches() {
		return state, nil
	}
	for _, top := range d.repositories(state.Judged) {
		if d.coversAllOf(top) {
			addProblems(state, top, in.folders[0].Result)
			continue
		}
		if err := d.addWhole(ctx, state, top, opts); err != nil {
			return nil, diag.WithHint(fmt.Errorf("render all of %s, to see what else an edit would change: %w", top, err), "give --root the top of the repository")
		}
	}
	return state, nil
}

// repositories lists those in which something else may use the files that were checked. Plain files
// outside git, with no kustomization beside them, are in none: the working directory may be anything.
func (d *disk) repositories(judged []fix.Subject) []string {
	isPlain := func(s fix.Subject) bool {
		info, err := os.Stat(s.File)
		return err == nil && !info.IsDir() && !slices.ContainsFunc(konfig.RecognizedKustomizationFileNames(), func(name string) bool {
			_, err := os.Stat(filepath.Join(filepath.Dir(s.File), name))
			return err == nil
		})
	}
	allPlain := !slices.ContainsFunc(judged, func(s fix.Subject) bool { return !isPlain(s) })
	tops := map[string]bool{}
	for _, path := range d.paths {
		if info, err := os.Stat(path); err != nil || !info.IsDir() {
			path = filepath.Dir(path)
		}
		// A path that has no repository is among the check's own faults.
		if top, certain, err := render.Repository(path, d.opts.Root); err == nil && (certain || !allPlain) {
			tops[top] = true
		}
	}
	return slices.Sorted(maps.Keys(tops))
}

func (d *disk) coversAllOf(top string) bool {
	folder, _ := realPath(d.paths[0]) // A path that is not there covers nothing.
	return len(d.paths) == 1 && folder == top && d.opts.Cluster == "" && len(d.opts.Exclude) == 0 && !d.opts.Plain
}

func addProblems(state *fix.State, top string, result *render.Result) {
	state.Problems = append(state.Problems, result.Problems()...)
	for file, root := range result.BrokenInputs() {
		if name, err := editName(filepath.Join(top, file)); err == nil {
			state.Unproven[name] = root
		}
	}
}

// addWhole renders a repository without the limits that the user set for the check.
func (d *disk) addWhole(ctx context.Context, state *fix.State, top string, opts Options) error {
	whole, err := render.OnDisk(ctx, []string{top}, top, func(...string) bool { return false }, render.Options{
		Settings: d.bundle.Settings(), CacheDir: opts.CacheDir, Branch: opts.Branch, Edited: opts.Edited, Previous: d.previous[top],
	})
	if err != nil {
		return err
	}
	result := whole[0].Result
	d.previous[top] = result
	addProblems(state, top, result)
	for _, cluster := range result.Clusters {
		subjects, err := fix.Subjects(ctx, cluster, nil)
		if err != nil {
			return err
		}
		state.Whole = append(state.Whole, subjects...)
	}
	return nil
}
