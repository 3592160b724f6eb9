package kustomize

import (
	"fmt"
	"path"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"sync"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
	"github.com/remit/remit/internal/yamldoc"
)

// tracer works out, after a build, what set a field. Nothing it finds changes an object.
type tracer struct {
	*plan
	built []map[string]any

	mu sync.Mutex
	// evident and annotated hold the objects' origins. Each is made at first need.
	evident, annotated map[bundles.ObjectRef]string
	parsed             map[string][]*yamldoc.Document
}

func newTracer(p *plan, built []map[string]any) *tracer {
	return &tracer{plan: p, built: built, parsed: map[string][]*yamldoc.Document{}}
}

func (t *tracer) docs(file string) []*yamldoc.Document {
	if _, ok := t.parsed[file]; !ok {
		t.parsed[file] = t.documents(file)
	}
	return t.parsed[file]
}

func (p *plan) in(file string, doc *yamldoc.Document) rendered.Locator {
	return func(path ...string) rendered.Position { return p.stage.place(rendered.In(file, doc)(path...)) }
}

// query is one question to the tracer.
type query struct {
	object map[string]any
	// name is the object's name as its resource has it.
	name string
	path []string
	// The field, or the nearest parent that the object has.
	depth int
	value any
}

func (t *tracer) locate(object map[string]any, unit rendered.Locator, path []string) rendered.Position {
	// The unit's locator belongs to another tracer, so it is asked after the lock is released.
	return t.answer(object, unit, path)()
}

func (t *tracer) answer(object map[string]any, unit rendered.Locator, field []string) func() rendered.Position {
	t.mu.Lock()
	defer t.mu.Unlock()
	q := &query{object: object, path: field}
	q.value, q.depth = nested.Reach(object, field)
	origin := t.originOf(bundles.Object(object).Ref())
	base, ok := t.definition(origin, q)
	if !ok {
		return func() rendered.Position {
			if at := t.at(t.root); at.File != "" {
				return at
			}
			return unit()
		}
	}
	var steps []step
	if len(field) > 0 {
		steps = t.editSteps(unit, q)
		t.collect(t.root, origin, false, map[*node]bool{}, func(n *node) { steps = append(steps, t.nodeSteps(n, q)...) })
	}
	found, inner := choose(append(steps, base), q)
	return func() rendered.Position { return found.locate(inner...) }
}

// choose picks among the steps, which run from the last applied to the object's definition.
func choose(steps []step, q *query) (step, []string) {
	existing := q.path[:q.depth]
	for _, s := range steps {
		if q.depth < len(q.path) {
			if value, inner, ok := s.find(q.object, q.path[:q.depth+1]); ok && value == nil {
				return s, inner // It removed the field.
			}
		}
	}
	for _, s := range steps {
		if value, inner, ok := s.find(q.object, existing); ok && same(value, q.value) {
			return s, inner
		}
	}
	if nested.IsScalar(q.value) {
		if i := slices.IndexFunc(steps, func(s step) bool { return s.suspect }); i >= 0 {
			return steps[i], nil
		}
	}
	for depth := q.depth; depth > 0; depth-- {
		for _, s := range slices.Backward(steps) {
			if _, inner, ok := s.find(q.object, existing[:depth]); ok {
				return s, inner
			}
		}
	}
	return steps[len(steps)-1], nil
}

func same(a, b any) bool {
	if nested.IsScalar(a) && nested.IsScalar(b) {
		return fmt.Sprint(a) == fmt.Sprint(b)
	}
	return reflect.DeepEqual(a, b)
}

// collect visits the kustomizations that act on the objects of origin, last applied first.
func (t *tracer) collect(n *node, origin string, component bool, seen map[*node]bool, visit func(*node)) {
	if seen[n] || !component && !n.reaches(origin, map[*node]bool{}) {
		return
	}
	seen[n] = true
	visit(n)
	for _, child := range slices.Backward(n.components) {
		t.collect(child, origin, true, seen, visit)
	}
	for _, child := range n.bases {
		t.collect(child, origin, false, seen, visit)
	}
}

func (n *node) reaches(origin string, seen map[*node]bool) bool {
	if seen[n] {
		return false
	}
	seen[n] = true
	below := func(child *node) bool { return child.reaches(origin, seen) }
	return n.generates(origin) || slices.Contains(n.resources, origin) ||
		slices.ContainsFunc(n.bases, below) || slices.ContainsFunc(n.components, below)
}

func (n *node) generates(origin string) bool {
	return origin == path.Join(n.dir, konfig.DefaultKustomizationFileName())
}

// definition finds the object in its origin. Its name may have gained a prefix, a suffix or a hash since.
func (t *tracer) definition(origin string, q *query) (best step, ok bool) {
	if n := t.nodes[path.Dir(origin)]; n != nil && n.generates(origin) {
		return t.generated(n, q)
	}
	final, score := bundles.Object(q.object).Ref(), -1
	var consider func(value any, locate rendered.Locator)
	consider = func(value any, locate rendered.Locator) {
		for i, item := range nested.List(value, "items") {
			consider(item, locate.Under("items", strconv.Itoa(i)))
		}
		ref := bundles.Object(nested.Map(value)).Ref()
		if s := likeness(ref, final); s > score {
			best, score, q.name = step{value: value, locate: locate}, s, ref.Name
		}
	}
	if drafts, isChart := t.inflated[origin]; isChart {
		for _, draft := range drafts {
			consider(draft.Value, t.inChart(draft, q))
		}
	} else {
		for _, doc := range t.docs(origin) {
			consider(doc.Value, t.in(origin, doc))
		}
	}
	if score < 0 && origin != "" {
		return step{locate: func(...string) rendered.Position { return t.stage.place(rendered.Position{File: origin}) }}, true
	}
	return best, score >= 0
}

func likeness(written, final bundles.ObjectRef) (score int) {
	if written.Kind != final.Kind {
		return 0
	}
	if strings.Contains(final.Name, written.Name) {
		score = 2 * len(written.Name)
	}
	if written.Namespace == final.Namespace {
		score++
	}
	return score + 1
}

// generated gives the generator that made a ConfigMap or a Secret.
func (t *tracer) generated(n *node, q *query) (step, bool) {
	docs := t.docs(n.file)
	if len(docs) == 0 {
		return step{}, false
	}
	field := map[any]string{"ConfigMap": "configMapGenerator", "Secret": "secretGenerator"}[nested.Text(q.object, "kind")]
	at, file := []string{"generators"}, ""
	for i, generator := range nested.List(docs[0].Value, field) {
		name := nested.Text(generator, "name")
		if !strings.Contains(nested.Text(q.object, "metadata", "name"), name) || len(name) < len(q.name) {
			continue
		}
		q.name, at, file = name, []string{field, strconv.Itoa(i)}, fileOfKey(generator, q.path)
		for j, literal := range nested.List(generator, "literals") {
			if len(q.path) == 2 && strings.HasPrefix(nested.Text(literal), q.path[1]+"=") {
				at = []string{field, strconv.Itoa(i), "literals", strconv.Itoa(j)}
			}
		}
	}
	if name, kind, _ := tree.Resolve(t.stage, path.Join(n.dir, file)); kind == tree.File {
		return claim(q, func(...string) rendered.Position { return t.stage.place(rendered.WholeFile(name)) }), true
	}
	return claim(q, t.in(n.file, docs[0]).Under(at...)), true
}

// fileOfKey gives the file from which a generator fills a field such as data.values.yaml, or "".
func fileOfKey(generator any, field []string) string {
	for _, entry := range nested.List(generator, "files") {
		key, name, named := strings.Cut(nested.Text(entry), "=")
		if !named {
			key, name = path.Base(key), key
		}
		if len(field) == 2 && field[1] == key {
			return name
		}
	}
	return ""
}
