package kustomize

import (
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"sigs.k8s.io/kustomize/api/konfig"
	"sigs.k8s.io/kustomize/api/types"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	maxDepth = 100
	// maxWeight bounds the kustomizations in one build, each counted as often as it is included.
	maxWeight = 10_000
)

// plan is one build, vetted. It reads on after an error, so that all of a broken
// root's files are known to be its parts.
type plan struct {
	Builder
	stage *stage
	edit  Edit
	root  *node
	nodes map[string]*node
	trail []string // The folders being visited.

	customSchema bool
	yamlFiles    []string
	secrets      redact.Values
	gaps         []rendered.Gap
	follows      []rendered.Followed
	placeholders []string
	// inflated holds the objects of each chart, by the name of the file that kustomize reads them from.
	inflated      map[string][]rendered.Draft
	awaitsCluster bool
	probedGroups  []string
	// askers holds the kustomization that each gap arose in, by the gap's index.
	askers map[int]*node
	err    error
}

// node is one kustomization.
type node struct {
	dir  string
	file string // Empty when generated.
	// k is what kustomize is given.
	k                 types.Kustomization
	resources         []string // Files.
	bases, components []*node
	// loaded holds each path that one of its fields names, resources included.
	loaded []string
	weight int
	// hasPlugin says that a plugin was left out of k.
	hasPlugin bool
}

func newPlan(b Builder, fsys tree.FS, edit Edit) *plan {
	return &plan{Builder: b, stage: &stage{FS: fsys, vetted: map[string][]byte{}}, edit: edit, nodes: map[string]*node{}, askers: map[int]*node{}, inflated: map[string][]rendered.Draft{}}
}

func (p *plan) fail(at rendered.Position, err error) {
	if p.err != nil {
		return
	}
	if p.err = err; !errors.As(err, new(diag.Fault)) {
		p.err = diag.At(at, err)
	}
}

func (p *plan) failIn(file string, err error) {
	fault := rendered.FileFailure(file, err)
	fault.Position = p.stage.place(fault.Position)
	p.fail(fault.Position, fault)
}

func (p *plan) visit(ctx context.Context, dir string, isRoot bool) *node {
	n := &node{dir: dir, file: FileIn(p.stage, dir), weight: 1}
	p.nodes[dir] = n
	p.trail = append(p.trail, dir)
	defer func() { p.trail = p.trail[:len(p.trail)-1] }()
	defer p.claimGaps(n, len(p.gaps))
	if err := p.load(n, isRoot && p.edit.Generate); err != nil {
		p.fail(rendered.Position{}, err)
		return n
	}
	if isRoot {
		p.edit.apply(&n.k, p.stage, dir)
	}
	p.vet(ctx, n)
	if n.weight > maxWeight {
		p.fail(p.at(n), fmt.Errorf("it includes more than %d kustomizations", maxWeight))
		n.weight = maxWeight
	}
	p.stage.vetted[path.Join(dir, konfig.DefaultKustomizationFileName())] = n.marshal()
	return n
}

func (n *node) marshal() []byte {
	k := n.k
	if k.CheckEmpty() != nil {
		k.MetaData = &types.ObjectMeta{Name: "empty"}
	}
	data, _ := yaml.Marshal(k) // It was read from JSON.
	return data
}

func (p *plan) load(n *node, likeFlux bool) (err error) {
	switch {
	case n.file != "":
		if n.k, err = read(p.stage, n.file, likeFlux); err != nil {
			p.failIn(n.file, err)
		}
	case likeFlux:
		n.k.Resources, err = p.generate(n.dir)
	default:
		err = noKustomization(p.stage.Origin(n.dir))
	}
	return err
}

// read parses a kustomization. Flux drops unknown fields from the one that it edits.
func read(fsys tree.FS, file string, lenient bool) (k types.Kustomization, err error) {
	data, err := tree.Read(fsys, file)
	if err == nil {
		err = yamldoc.CheckSize(data)
	}
	if err != nil {
		return k, err
	}
	return parse(data, lenient)
}

func parse(data []byte, lenient bool) (k types.Kustomization, err error) {
	if lenient {
		err = yaml.Unmarshal(data, &k)
	} else {
		err = k.Unmarshal(data)
	}
	if err != nil {
		if _, syntax := yamldoc.Parse(data); syntax != nil {
			err = syntax
		}
		return k, err
	}
	k.FixKustomization()
	if len(k.CommonLabels) > 0 {
		k.Labels = append(k.Labels, types.Label{Pairs: k.CommonLabels, IncludeSelectors: true})
	}
	k.CommonLabels = nil
	return k, nil
}

// Outline is what a first look at a kustomization's text finds.
type Outline struct {
	Component bool
	entries   []string
}

// NewOutline reads the text of a kustomization.
func NewOutline(text []byte) Outline {
	k, _ := parse(text, true) // The build reports errors.
	entries := slices.Concat(k.Resources, k.Components, k.Generators, k.Transformers, k.Validators)
	return Outline{Component: k.Kind == types.ComponentKind, entries: slices.DeleteFunc(entries, remote.IsURL)}
}

// Includes gives the local paths that the kustomization includes when it is in dir.
func (o Outline) Includes(fsys tree.FS, dir string) (includes []string) {
	for _, entry := range o.entries {
		if name, kind, err := tree.Resolve(fsys, path.Join(dir, entry)); err == nil && kind != tree.Missing {
			includes = append(includes, name)
		}
	}
	return includes
}

// include visits the kustomization in dir on behalf of n.
func (p *plan) include(ctx context.Context, n *node, entry, dir string) *node {
	switch i := slices.Index(p.trail, dir); {
	case i >= 0:
		p.fail(p.atEntry(n, entry), fmt.Errorf("kustomizations form a cycle: %s -> %s", strings.Join(p.trail[i:], " -> "), dir))
		return nil
	case len(p.trail) >= maxDepth:
		p.fail(p.atEntry(n, entry), fmt.Errorf("kustomizations are nested more than %d deep", maxDepth))
		return nil
	case FileIn(p.stage, dir) == "":
		p.fail(p.atEntry(n, entry), noKustomization(p.stage.Origin(dir)))
		return nil
	}
	child := p.nodes[dir]
	if child == nil {
		child = p.visit(ctx, dir, false)
	}
	n.weight += child.weight
	return child
}

// documents parses a file that the build has read. A broken one has none.
func (p *plan) documents(file string) []*yamldoc.Document {
	data, _ := tree.Read(p.stage, file)
	docs, _ := yamldoc.Parse(data)
	return docs
}

// at is the position of a kustomization. A generated one has none.
func (p *plan) at(n *node) rendered.Position {
	if n.file == "" {
		return rendered.Position{}
	}
	return p.stage.place(rendered.Position{File: n.file})
}

// atEntry is the line of a kustomization that holds an entry.
func (p *plan) atEntry(n *node, entry string) rendered.Position {
	at := p.at(n)
	for _, doc := range p.documents(n.file) {
		nested.Leaves(doc.Value, func(path []string, leaf any) {
			if text, _ := leaf.(string); at.Line == 0 && (text == entry || strings.HasSuffix(text, "="+entry)) {
				at = p.stage.place(rendered.In(n.file, doc)(path...))
			}
		})
	}
	return at
}
