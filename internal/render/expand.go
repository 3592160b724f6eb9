package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/argo"
	"github.com/remit/remit/internal/render/bound"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/kustomize"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/render/unit"
)

const (
	maxPasses  = 8
	maxUnits   = 20_000
	maxObjects = 2_000_000
	// maxRepeats is how often one folder may be built by the units that come of building it.
	maxRepeats = 4
)

// expansion is one pass from the entries through all the units that they lead to.
type expansion struct {
	*renderer
	index   *index
	apis    *customAPIs
	queue   []pending
	started map[string]bool
	// ahead holds the units in the queue that have been built ahead of their turn.
	ahead map[*Object]bool

	buckets map[string]*bucket
	unknown []*Unknown
	// unreadable holds the faults of files that cannot be parsed and that nothing applies.
	unreadable []Failure
	// read holds the inputs of all roots, and claimed the folders that units apply.
	read, claimed        map[string]bool
	entryKeys            []unit.Key
	units, objects       int
	byFlux, bootstrapped bool
}

type pending struct {
	unit    *Object
	cluster string
	render  func(context.Context, *unit.Scope) error
}

// built is a root and what came of it.
type built struct {
	*unit.Scope
	root *Root
	err  error
}

// expand renders the entries. A unit may need a ConfigMap or a source that a later
// one makes, so it goes over them again until all have had their final answers.
func (r *renderer) expand(ctx context.Context, entries []*entry) (*expansion, error) {
	var known *index
	apis := newCustomAPIs()
	for pass := 1; ; pass++ {
		x := &expansion{
			renderer: r, index: newIndex(known, r.files), apis: apis, started: map[string]bool{}, ahead: map[*Object]bool{},
			buckets: map[string]*bucket{}, read: map[string]bool{}, claimed: map[string]bool{},
		}
		if err := x.run(ctx, entries); err != nil {
			return nil, err
		}
		key, changed := x.index.changed()
		unsettled := key.String()
		if apis.endPass() && !changed {
			unsettled, changed = "the set of CRDs", true
		}
		if changed && pass == maxPasses {
			x.unknown = append(x.unknown, unreadable(diag.Fault{Message: unsettled + " never settles: it depends on itself through the units that read it"}))
		}
		if !changed || pass == maxPasses {
			return x, nil
		}
		known = x.index
	}
}

func (x *expansion) run(ctx context.Context, entries []*entry) error {
	if err := x.buildEntriesAhead(ctx, entries); err != nil {
		return err
	}
	for _, e := range entries {
		if err := x.enter(ctx, e); err != nil {
			return err
		}
	}
	for len(x.queue) > 0 {
		// A release makes nothing that others wait for, as a rule, and is the dearest to build twice.
		i := max(0, slices.IndexFunc(x.queue, func(p pending) bool { return p.unit.Value["kind"] != "HelmRelease" }))
		next := x.queue[i]
		if err := x.buildAhead(ctx, next); err != nil {
			return err
		}
		x.queue = slices.Delete(x.queue, i, i+1)
		if x.units++; x.units > maxUnits || x.objects > maxObjects {
			return fmt.Errorf("the repository leads to more than %d units or %d objects", maxUnits, maxObjects)
		}
		b, err := x.build(ctx, x.env, next)
		if err != nil {
			return err
		}
		x.add(b, cmp.Or(b.Cluster, next.cluster))
	}
	return nil
}

func (x *expansion) enter(ctx context.Context, e *entry) error {
	b, err := x.buildEntry(ctx, e)
	if err != nil {
		return err
	}
	for _, o := range b.Objects {
		if e.kind != plainFiles || x.files.byName[o.File].role != inert {
			x.entryKeys = append(x.entryKeys, unit.KeyOf(o.Value))
		}
	}
	for _, o := range b.Objects {
		o.Root = b.root
		if o, err = x.bootstrapUnit(ctx, o, e.cluster); err != nil {
			return err
		} else if o == nil {
			continue
		}
		// Flux applies this folder through that unit, with the unit's patches and variables.
		self, err := x.build(ctx, x.env, pending{o, e.cluster, flux.Renderer(o.Value)})
		if err != nil {
			return err
		}
		covered := !slices.ContainsFunc(e.markers, func(name string) bool { return !slices.Contains(self.root.Inputs, name) })
		if covered && self.err == nil && self.Cluster == "" {
			x.started[identify(o, e.cluster)], x.bootstrapped = true, true
			x.units++
			x.add(self, e.cluster)
			return nil
		}
	}
	x.add(b, e.cluster)
	return nil
}

// bootstrapUnit gives the Kustomization by which Flux applies its own cluster's folder, if o is that or makes it.
func (x *expansion) bootstrapUnit(ctx context.Context, o *Object, cluster string) (found *Object, err error) {
	if flux.IsBootstrap(o.Value) {
		return o, nil
	}
	if !flux.IsInstance(o.Value) {
		return nil, nil //nolint:nilnil // Most objects are neither.
	}
	instance, err := x.build(ctx, x.env, pending{o, cluster, flux.Renderer(o.Value)})
	if err != nil {
		return nil, err
	}
	for _, made := range instance.Objects {
		made.Root = instance.root
		x.index.add(cluster, made)
		if flux.IsKustomization(made.Value) {
			found = made
		}
	}
	return found, nil
}

func (x *expansion) buildEntry(ctx context.Context, e *entry) (built, error) {
	if e.kind == plainFiles {
		b := built{Scope: &unit.Scope{}, root: &Root{Path: e.dir, Cluster: e.cluster, Inputs: slices.Sorted(slices.Values(append([]string{e.dir}, e.files...)))}}
		for _, name := range e.files {
			f := x.files.byName[name]
			b.Objects = append(b.Objects, rendered.Plain(f.Items)...)
			for _, fault := range f.Faults {
				x.addFailure(unreadable(fault), b.root)
			}
		}
		return b, ctx.Err()
	}
	env, marker := x.entryScope(e)
	return x.build(ctx, env, pending{marker, e.cluster, e.render})
}

// entryScope gives the surroundings of an entry's build, and an object that gives its position in place of a unit.
func (r *renderer) entryScope(e *entry) (unit.Env, *Object) {
	env := r.env
	env.Top = "."
	return env, &Object{Locate: func(...string) Position { return Position{File: e.markers[0]} }}
}

func (e *entry) render(ctx context.Context, s *unit.Scope) (err error) {
	s.Folders = []string{e.dir}
	release := helm.Release{Path: e.dir, Name: "release-name", DefinedByTemplates: true}
	s.Objects, err = s.BuildAt(ctx, release.Locator(s.Unit.Locate, s.Unit.Locate), []any{"entry", e.kind, e.dir}, func(fsys tree.FS) (rendered.Product, error) {
		if e.kind == chartRoot {
			return s.Helm.Template(ctx, fsys, release)
		}
		return s.Kustomize.Build(ctx, fsys, e.dir, kustomize.Edit{})
	})
	for _, o := range s.Objects {
		o.MarkVariables()
	}
	return err
}

// build renders one root within the limits. Its error ends the whole render.
func (x *expansion) build(ctx context.Context, env unit.Env, p pending) (built, error) {
	env.Home, env.Capabilities = p.cluster, x.capabilities(x.apis)
	s := unit.NewScope(env, p.unit, func(key unit.Key, required bool) []*Object { return x.index.lookup(p.cluster, key, required) })
	_, err := bound.Run(ctx, x.Limits, func(ctx context.Context) (struct{}, error) { return struct{}{}, s.Run(ctx, p.render) })
	if errors.Is(err, bound.ErrRunaway) {
		failure := Failure{Fault: diag.AsFault(err), Unit: p.unit.Value.Ref()}
		if p.unit.Root == nil { // To locate a unit can take a build, which would wait for this one.
			failure.Position = p.unit.Locate()
		}
		return built{}, failure
	}
	root := &Root{Path: s.Chart, Unit: p.unit.Value.Ref(), Cluster: cmp.Or(s.Cluster, p.cluster), Parent: p.unit.Root, Inputs: s.Inputs(), Follows: s.Follows, Reused: s.Reused()}
	if root.Unit.Kind != "" {
		root.Definition = p.unit
	}
	if len(s.Folders) > 0 {
		root.Path = s.Folders[0]
	}
	repeats := 0
	for above := root.Parent; above != nil && root.Path != ""; above = above.Parent {
		if above.Path == root.Path {
			repeats++
		}
	}
	if repeats > maxRepeats {
		err = diag.WithHint(fmt.Errorf("units form a cycle: each build of %s makes a new unit that builds it again", root.Path), "keep the unit out of the folder that it applies")
	}
	if err != nil {
		s.Objects, s.Implied = nil, nil
	}
	return built{s, root, err}, ctx.Err()
}

// add enters a root's objects in a cluster, and queues the units among them.
func (x *expansion) add(b built, cluster string) {
	if x.buckets[cluster] == nil {
		x.buckets[cluster] = &bucket{}
	}
	into := x.buckets[cluster]
	into.roots, into.built = append(into.roots, b.root), into.built || b.Unit != nil
	into.objects, into.implied = append(into.objects, b.Objects...), append(into.implied, b.Implied...)
	x.objects += len(b.Objects)
	x.record(b)
	for _, o := range b.Implied {
		o.Root = b.root
	}
	for _, o := range b.Objects {
		o.Root = b.root
		x.index.add(cluster, o)
		x.apis.learn(cluster, o.Value)
		if len(o.Unknown) > 0 && (!o.Knows("kind") || !o.Knows("apiVersion")) {
			gap := Gap{Position: o.Locate(), What: "an object whose kind is not known", Digest: unit.Digest(o.Value), Hint: "write its apiVersion and kind out, unencrypted"}
			gap.Source = gap.File
			x.unknown = append(x.unknown, &Unknown{Gap: gap, Cluster: cluster, Root: b.root, Reads: append(slices.Clone(b.Reads), unit.KeyOf(o.Value))})
		}
		if render := rendererOf(o); render != nil && !x.started[identify(o, cluster)] {
			x.started[identify(o, cluster)] = true
			x.queue = append(x.queue, pending{o, cluster, render})
		}
	}
}

func (x *expansion) record(b built) {
	for _, name := range b.root.Inputs {
		x.read[path.Clean(name)] = true
	}
	if ref := b.root.Unit; ref.Kind != "" && ref.Kind != "HelmRelease" {
		for _, dir := range b.Folders {
			x.claimed[dir], x.byFlux = true, x.byFlux || ref.Group() == flux.KustomizeGroup
		}
	}
	x.addUnknown(b)
}

// identify is the same for two definitions of a unit only if they apply the same.
func identify(o *Object, cluster string) string {
	return unit.Digest([]any{cluster, unit.KeyOf(o.Value), o.Value["spec"], o.Unknown})
}

// Other controllers that apply what an object points to.
var foreignUnits = map[unit.Key]bool{
	{Group: "helm.cattle.io", Kind: "HelmChart"}:        true,
	{Group: "helm.cattle.io", Kind: "HelmChartConfig"}:  true,
	{Group: "fleet.cattle.io", Kind: "GitRepo"}:         true,
	{Group: "helm.crossplane.io", Kind: "Release"}:      true,
	{Group: "kubernetes.crossplane.io", Kind: "Object"}: true,
	{Group: "kappctrl.k14s.io", Kind: "App"}:            true,
}

func rendererOf(o *Object) func(context.Context, *unit.Scope) error {
	if o.Request != nil {
		return nil
	}
	if render := flux.Renderer(o.Value); render != nil {
		return render
	}
	if key := unit.KeyOf(o.Value); foreignUnits[unit.Key{Group: key.Group, Kind: key.Kind}] {
		return func(_ context.Context, s *unit.Scope) error {
			s.Gap(nil, "what it applies: only the units of Flux and Argo CD are followed", "check its output where that is made")
			return nil
		}
	}
	return argo.Renderer(o.Value)
}
