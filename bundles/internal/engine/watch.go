package engine

import (
	"slices"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/topdown"
)

// Watch is a tracer that notes what one evaluation really looked at. A read
// set says what a rule can read; this says how far it got with this input.
type Watch struct {
	under string
	paths map[string][]string
	texts map[string]bool
}

// NewWatch watches the references into one field of the input, and some strings wherever they turn up.
func NewWatch(field string, texts []string) *Watch {
	w := &Watch{under: field, paths: map[string][]string{}, texts: map[string]bool{}}
	for _, text := range texts {
		w.texts[text] = false
	}
	return w
}

// Paths returns what was looked up below the field. A path ends where the rule
// began to iterate or took the value whole, so all beneath it counts as read.
func (w *Watch) Paths() (paths [][]string) {
	for _, path := range w.paths {
		paths = append(paths, path)
	}
	slices.SortFunc(paths, slices.Compare)
	return paths
}

// Met reports whether the rule had one of the watched strings in hand.
func (w *Watch) Met(text string) bool { return w.texts[text] }

// Enabled implements [topdown.QueryTracer].
func (*Watch) Enabled() bool { return true }

// Config implements [topdown.QueryTracer].
func (*Watch) Config() topdown.TraceConfig { return topdown.TraceConfig{} }

// TraceEvent implements [topdown.QueryTracer].
func (w *Watch) TraceEvent(event topdown.Event) {
	expr, ok := event.Node.(*ast.Expr)
	switch {
	case ok && event.Op == topdown.EvalOp:
		w.noteRefs(&event, expr)
	case ok && event.Op == topdown.UnifyOp && len(w.texts) > 0:
		for _, operand := range expr.Operands() {
			text, isText := operand.Value.(ast.String)
			if _, watched := w.texts[string(text)]; isText && watched {
				w.texts[string(text)] = true
			}
		}
	}
}

func (w *Watch) noteRefs(event *topdown.Event, expr *ast.Expr) {
	ast.NewGenericVisitor(func(node any) bool {
		switch node := node.(type) {
		case ast.Body, *ast.ArrayComprehension, *ast.SetComprehension, *ast.ObjectComprehension:
			return true // Their expressions have events of their own, with their variables bound.
		case ast.Ref:
			if node.HasPrefix(ast.InputRootRef) {
				w.noteRef(event, node)
			}
		}
		return false
	}).Walk(expr)
}

func (w *Watch) noteRef(event *topdown.Event, ref ast.Ref) {
	var path []string
	id := ""
	for _, step := range ref[1:] {
		key, ok := event.Plug(step).Value.(ast.String)
		if !ok {
			break
		}
		path, id = append(path, string(key)), id+key.String()
	}
	if len(path) == 0 || path[0] == w.under {
		w.paths[id] = path[min(1, len(path)):]
	}
}
