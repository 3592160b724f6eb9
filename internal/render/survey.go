package render

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"runtime"
	"slices"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/render/argo"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

const maxSurveyBytes = 1 << 30

// inventory is what a first look at the files finds, before anything is built.
type inventory struct {
	fsys    tree.FS
	exclude func(string) bool
	visited map[string]bool

	// list holds the YAML and JSON files in the order found.
	list           []*file
	byName         map[string]*file
	kustomizations map[string]*kustomization // By folder.
	charts         map[string]*chart         // By folder. A chart inside another is part of that one.
	// texts holds what was made of each kustomization file, and earlier what the previous render made of its own.
	texts     map[kustomizationText]textOutline
	earlier   parsedFiles
	dividers  map[divider]bool
	referable map[unit.Key][]*Object
	gaps      []Gap
	failures  []Failure
}

type file struct {
	name string
	// link marks a link that could not be followed.
	link bool
	manifests.Contents
	role role
	size int
	// objectID is git's name for the content. It is empty for a file that a later render may not take over.
	objectID string
}

// parsedFiles is the part of an inventory that a later render takes over, for the files that are the same.
type parsedFiles struct {
	byName map[string]*file
	texts  map[kustomizationText]textOutline
}

// kustomizationText is the name, without its folder, and the content of a file that is named like a kustomization.
type kustomizationText struct{ name, content string }

// textOutline parses a kustomization at the first call. It is nil for a file that holds a Flux Kustomization instead.
type textOutline func() kustomize.Outline

type kustomization struct {
	file      string
	component bool
	includes  []string
	outline   textOutline
}

type chart struct {
	library bool
	role    role
}

// role says how far a file reaches beyond itself.
type role uint8

const (
	inert   role = iota
	related      // It holds some object of a reconciler.
	driving      // It holds a unit that applies a folder.
)

func roleOf(o bundles.Object) role {
	switch version := o.Text("apiVersion"); {
	case !strings.Contains(version, "fluxcd.") && !strings.HasPrefix(version, argo.Group):
		return inert
	case flux.Renderer(o) != nil && o["kind"] != "HelmRelease" || argo.Renderer(o) != nil:
		return driving
	}
	return related
}

func survey(ctx context.Context, fsys tree.FS, opts Options) (*inventory, error) {
	in := &inventory{
		fsys: fsys, exclude: opts.Exclude, visited: map[string]bool{}, dividers: map[divider]bool{},
		byName: map[string]*file{}, kustomizations: map[string]*kustomization{}, charts: map[string]*chart{},
		texts: map[kustomizationText]textOutline{},
	}
	if opts.Previous != nil {
		in.earlier = opts.Previous.parsed
	}
	for _, within := range opts.Within {
		dir, err := tree.Folder(fsys, within)
		if err != nil {
			return nil, err
		}
		in.folder(dir)
	}
	var total atomic.Int64
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(runtime.GOMAXPROCS(0))
	for _, f := range in.list {
		group.Go(func() error {
			if ctx.Err() == nil && total.Add(int64(f.load(fsys, in.earlier.byName[f.name], opts.Outlines))) > maxSurveyBytes {
				return diag.WithHint(fmt.Errorf("the YAML and JSON files add up to more than %d GiB", maxSurveyBytes>>30), "check one folder at a time")
			}
			return ctx.Err()
		})
	}
	for dir, k := range in.kustomizations {
		group.Go(func() error {
			outline := k.outline()
			k.component, k.includes = outline.Component, outline.Includes(fsys, dir)
			return ctx.Err()
		})
	}
	return in, group.Wait()
}

func (in *inventory) folder(dir string) {
	if in.visited[dir] {
		return
	}
	in.visited[dir] = true
	entries, err := in.fsys.ReadDir(dir)
	if err != nil {
		in.failures = append(in.failures, Failure{Fault: rendered.FileFailure(dir, cause(err))})
	}
	isChart := slices.ContainsFunc(entries, func(e tree.Entry) bool { return e.Name == helm.ChartFile && e.Kind != tree.Dir })
	if isChart {
		in.charts[dir] = in.chart(dir)
	}
	for _, e := range entries {
		name := path.Join(dir, e.Name)
		switch {
		case in.exclude != nil && in.exclude(name):
		case e.Kind == tree.Dir && isChart && slices.Contains([]string{"templates", "charts", "crds"}, e.Name):
		case e.Kind != tree.Dir && slices.Contains(konfig.RecognizedKustomizationFileNames(), e.Name):
			if outline := in.outline(name); outline != nil {
				in.kustomizations[dir] = &kustomization{file: name, outline: outline}
			} else {
				in.add(name, e.Kind)
			}
		default:
			in.add(name, e.Kind)
		}
	}
}

// outline looks at a file that is named like a kustomization. Files with the same text are parsed once.
func (in *inventory) outline(name string) textOutline {
	data, _ := tree.Read(in.fsys, name)
	text := kustomizationText{path.Base(name), string(data)}
	outline, known := in.texts[text]
	if !known {
		outline, known = in.earlier.texts[text]
	}
	if !known && len(manifests.Parse(name, data).Items) == 0 {
		outline = sync.OnceValue(func() kustomize.Outline { return kustomize.NewOutline(data) })
	}
	in.texts[text] = outline
	return outline
}

func (in *inventory) add(name string, kind tree.Kind) {
	isManifest := manifests.HasExtension(name)
	if kind == tree.Link {
		target, targetKind, err := tree.Resolve(in.fsys, name)
		switch {
		case errors.Is(err, tree.ErrOutside) && !isManifest:
			in.gaps = append(in.gaps, Gap{Position: Position{File: name}, What: "a link that leads out of the repository", Hint: "remove it, or leave it out with --exclude"})
			return
		case err == nil && targetKind != tree.Missing:
			name, kind = target, targetKind
		}
	}
	switch {
	case kind == tree.Dir:
		in.folder(name)
	case kind == tree.Submodule:
		in.gaps = append(in.gaps, rendered.SubmoduleGap(name))
	case isManifest && in.byName[name] == nil:
		in.byName[name] = &file{name: name, link: kind == tree.Link}
		in.list = append(in.list, in.byName[name])
	}
}

func (in *inventory) chart(dir string) *chart {
	metadata, _ := helm.ReadValues(in.fsys, path.Join(dir, helm.ChartFile)) // Helm reports a broken one.
	c := &chart{library: metadata.Data["type"] == "library"}
	_ = tree.Walk(in.fsys, path.Join(dir, "templates"), func(name string, kind tree.Kind) error {
		if kind != tree.File {
			return nil
		}
		text, err := in.fsys.ReadFile(name)
		if bytes.Contains(text, []byte(flux.KustomizeGroup+"/")) || bytes.Contains(text, []byte(argo.Group+"/")) && bytes.Contains(text, []byte("kind: Application")) {
			c.role = driving
		}
		return err
	})
	return c
}

// load parses the file, unless the earlier one of that name, which may be nil, is the same git object.
func (f *file) load(fsys tree.FS, earlier *file, outlines bool) (size int) {
	if commit, ok := fsys.(*tree.Commit); ok && !f.link && !outlines {
		f.objectID = commit.ObjectID(f.name)
	}
	if f.objectID != "" && earlier != nil && earlier.objectID == f.objectID && len(earlier.Faults) == 0 {
		f.Contents, f.role, f.size = earlier.Contents, earlier.role, earlier.size
	} else {
		f.size = f.parse(fsys, outlines)
	}
	return f.size
}

func (f *file) parse(fsys tree.FS, outlines bool) (size int) {
	read := tree.Read
	if !f.link {
		read = tree.FS.ReadFile
	}
	raw, err := read(fsys, f.name)
	switch {
	case err != nil:
		f.Faults = []diag.Fault{{Position: diag.Position{File: f.name}, Message: cause(err).Error()}}
	case strings.HasPrefix(path.Base(f.name), "._") && bytes.HasPrefix(raw, []byte{0, 5, 0x16, 7}):
		// macOS leaves one of these beside each file on other file systems.
	default:
		f.Contents = manifests.ParseInFolder(f.name, raw, outlines)
	}
	for _, item := range f.Items {
		f.role = max(f.role, roleOf(item.Object))
	}
	return len(raw)
}

// cause leaves out a path that the position gives already.
func cause(err error) error {
	if pathError, ok := errors.AsType[*fs.PathError](err); ok {
		return pathError.Err
	}
	return err
}

// otherValues gives the files of local charts that can only be values for some release to name.
// Those under ci/ are left out, since by convention they are for a chart's own tests.
func (in *inventory) otherValues() map[string]bool {
	found := map[string]bool{}
	for _, f := range in.list {
		dir := in.chartOf(f.name)
		if dir == "" || len(f.Items) > 0 || path.Ext(f.name) == ".json" {
			continue
		}
		name := tree.Rel(f.name, dir)
		isOwn := slices.Contains([]string{helm.ChartFile, "values.yaml", "requirements.yaml"}, name)
		// In a repository that is one chart, much else lies beside it.
		isUnrelated := tree.Under(name, "ci") || tree.Under(name, "tests") || strings.HasPrefix(name, ".") || dir == "." && !strings.Contains(name, "values")
		found[f.name] = !isOwn && !isUnrelated
	}
	return found
}

// chartOf gives the folder of the chart that holds a file, or "".
func (in *inventory) chartOf(name string) string {
	dir := path.Dir(name)
	for in.charts[dir] == nil {
		if dir == "." {
			return ""
		}
		dir = path.Dir(dir)
	}
	return dir
}

// reconcilerObjects gives the objects of Flux and Argo CD as they are written, applied or not.
func (in *inventory) reconcilerObjects() (objects []bundles.Object) {
	for _, f := range in.list {
		for i := 0; f.role != inert && i < len(f.Items); i++ {
			objects = append(objects, f.Items[i].Object)
		}
	}
	return objects
}

// written indexes what units can refer to among the plain files, applied or not.
func (in *inventory) written() map[unit.Key][]*Object {
	if in.referable != nil {
		return in.referable
	}
	in.referable = map[unit.Key][]*Object{}
	for _, f := range in.list {
		root := &Root{Path: path.Dir(f.name)}
		if in.kustomizations[root.Path] != nil {
			continue // It may be a patch, or be patched.
		}
		for _, o := range rendered.Plain(f.Items) {
			o.Root = root
			for _, key := range flux.Provides(o.Value) {
				in.referable[key] = append(in.referable[key], o)
			}
		}
	}
	return in.referable
}
