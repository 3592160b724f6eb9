package attribute

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/render"
)

// placed is a rendered object, and what tells it from its namesakes in other clusters and overlays.
type placed struct {
	*render.Object
	in      *snapshot
	cluster *render.Cluster
	key     objectKey
}

type objectKey struct {
	cluster, root, group, kind, namespace, name string
	unit                                        bundles.ObjectRef
	twin                                        int // Counts the earlier objects that agree in all the rest.
}

func newSnapshot(result *render.Result) *snapshot {
	s := &snapshot{Result: result, objects: map[string][]*placed{}, byKey: map[objectKey]*placed{}, previews: map[previewKey]*decide.Preview{}}
	for _, cluster := range result.Clusters {
		for _, o := range cluster.Objects {
			ref := o.Value.Ref()
			p := &placed{Object: o, in: s, cluster: cluster, key: objectKey{cluster: cluster.Name, root: o.File, group: ref.Group(), kind: ref.Kind, namespace: ref.Namespace, name: ref.Name}}
			if o.File == "" && o.Root != nil {
				p.key.root = o.Root.Path
			}
			if o.Root != nil {
				p.key.unit = bundles.ObjectRef{Kind: o.Root.Unit.Kind, Namespace: o.Root.Unit.Namespace, Name: o.Root.Unit.Name}
			}
			for s.byKey[p.key] != nil {
				p.key.twin++
			}
			s.byKey[p.key] = p
			s.objects[ref.Kind] = append(s.objects[ref.Kind], p)
		}
	}
	return s
}

// find returns the definition that a cluster got from a unit, or nil if the repository shows none of the unit's.
func (s *snapshot) find(ref bundles.ObjectRef, cluster string, unit *api.Unit, from source) (best *placed) {
	most := 0
	for _, p := range s.objects[ref.Kind] {
		own := p.Value.Ref()
		if own.Name != ref.Name || own.Namespace != ref.Namespace && own.Namespace != "" && ref.Namespace != "" ||
			ref.APIVersion != "" && own.Group() != ref.Group() {
			continue
		}
		if fit := p.fit(cluster, unit, from); fit > most {
			best, most = p, fit
		}
	}
	return best
}

// fit is 0 for an object that nothing ties to the unit, and higher the more does.
func (p *placed) fit(cluster string, unit *api.Unit, from source) (fit int) {
	under := func(name string) bool { return from.Path == "." || strings.HasPrefix(name+"/", from.Path+"/") }
	// A chart on its own is rendered without the values that its HelmRelease gives it.
	inPath := under(p.key.root) && from.unit.Kind != api.KindHelmRelease
	for root := p.Root; root != nil; root = root.Parent {
		inPath = inPath || root != p.Root && root.Path == from.Path
	}
	if inPath {
		fit += 4
	}
	if r := p.Root; r != nil && r.Unit.Kind == unit.Kind && r.Unit.Name == unit.Name {
		fit += 2
	}
	if fit > 0 && p.cluster.Name == cluster {
		fit += 8
	}
	if fit > 0 && p.key.root == from.Path {
		fit++
	}
	return fit
}

// form is an object at one commit.
type form struct {
	*placed // Nil if it was not there.
	// hidden says that it may be missing only because its root could not be built.
	hidden bool
}

// formAt finds the object at another commit. One that was renamed or moved is an object of the same kind
// that has since gone, and that has its name or for which alike holds.
func (h *history) formAt(ctx context.Context, i int, now *placed, alike func(*placed) bool) (form, error) {
	s, err := h.at(ctx, i)
	if err != nil {
		return form{}, err
	}
	if same := s.byKey[now.key]; same != nil {
		return form{placed: same}, nil
	}
	gone := slices.DeleteFunc(slices.Clone(s.objects[now.key.kind]), func(p *placed) bool { return p.key.group != now.key.group || now.in.byKey[p.key] != nil })
	for _, fits := range []func(*placed) bool{
		func(p *placed) bool { return p.key.name == now.key.name && p.key.cluster == now.key.cluster },
		func(p *placed) bool { return p.key.name == now.key.name && p.key.namespace == now.key.namespace },
		func(p *placed) bool { return p.key.cluster == now.key.cluster && alike(p) },
	} {
		if n := slices.IndexFunc(gone, fits); n >= 0 {
			return form{placed: gone[n]}, nil
		}
	}
	return form{hidden: s.failsBeyond(now.in)}, nil
}

// failsBeyond reports whether something does not build here that does in the other snapshot.
func (s *snapshot) failsBeyond(other *snapshot) bool {
	return slices.ContainsFunc(s.Failures, func(f render.Failure) bool {
		return !slices.ContainsFunc(other.Failures, func(still render.Failure) bool { return still.File == f.File && still.Unit == f.Unit })
	})
}

// judge gives what a bundle finds in the object and in the Pods that it would make, at any stage.
func (p *placed) judge(ctx context.Context, bundle *bundles.Bundle, cluster string, now time.Time) decide.Verdict {
	return p.preview(bundle, cluster, now).AtAnyStage(ctx, p.Object)
}

type previewKey struct {
	*render.Cluster
	bundle *bundles.Bundle
	name   string
	now    time.Time
}

// preview applies a bundle to the object's cluster, under the name that the agent reported.
func (p *placed) preview(bundle *bundles.Bundle, cluster string, now time.Time) *decide.Preview {
	key := previewKey{p.cluster, bundle, cluster, now}
	if p.in.previews[key] == nil {
		named := *p.cluster
		named.Declared = cluster
		p.in.previews[key] = decide.NewPreview(bundle, &named, now)
	}
	return p.in.previews[key]
}
