package engine

import (
	"context"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/open-policy-agent/opa/v1/ast"
	"github.com/open-policy-agent/opa/v1/storage"

	"github.com/remit/remit/bundles/internal/join"
)

// changes numbers the states of all inventories, so that a number alone identifies one in a cache key.
var changes atomic.Uint64

// Inventory is the tree under data.inventory. The zero value and nil are empty.
// An object is converted for OPA when a rule first reads it.
type Inventory struct {
	mu    sync.Mutex
	root  node
	state atomic.Uint64
	// indexes is keyed by the ID of each one's column.
	indexes map[string]*index
}

type node struct {
	children map[string]*node
	object   map[string]any
	path     []string  // Set with object.
	size     int       // How many objects are at or beneath it.
	term     *ast.Term // Nil after a change beneath.
}

// Put stores an object at a path, or removes what is there if it is nil.
func (inv *Inventory) Put(path []string, object map[string]any) {
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.refile(path, false)
	inv.root.put(path, 0, object)
	inv.refile(path, true)
	inv.state.Store(changes.Add(1))
}

func (n *node) put(path []string, depth int, object map[string]any) {
	n.term = nil
	if depth == len(path) {
		n.object, n.path, n.size = object, path, 0
		if object != nil {
			n.size = 1
		}
		return
	}
	child := n.child(path[depth])
	n.size -= child.size
	child.put(path, depth+1, object)
	n.size += child.size
	if child.size == 0 {
		delete(n.children, path[depth])
	}
}

// child returns the node under a key, which it adds if there is none.
func (n *node) child(key string) *node {
	if n.children == nil {
		n.children = map[string]*node{}
	}
	if n.children[key] == nil {
		n.children[key] = &node{}
	}
	return n.children[key]
}

// Get returns the object at a path, or nil.
func (inv *Inventory) Get(path []string) map[string]any {
	if inv == nil {
		return nil
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	if n, rest := inv.root.descend(path); len(rest) == 0 {
		return n.object
	}
	return nil
}

// Each visits every object.
func (inv *Inventory) Each(visit func(object map[string]any)) {
	if inv == nil {
		return
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	inv.root.each(func(n *node) { visit(n.object) })
}

func (n *node) each(visit func(*node)) {
	if n.object != nil {
		visit(n)
	}
	for _, child := range n.children {
		child.each(visit)
	}
}

func (inv *Inventory) version() uint64 {
	if inv == nil {
		return 0
	}
	return inv.state.Load()
}

func (n *node) descend(path []string) (*node, []string) {
	for len(path) > 0 && n.children[path[0]] != nil {
		n, path = n.children[path[0]], path[1:]
	}
	return n, path
}

// read returns the value at a path, or nil.
func (inv *Inventory) read(path []string) (*ast.Term, error) {
	if inv == nil {
		return nil, nil
	}
	inv.mu.Lock()
	defer inv.mu.Unlock()
	n, rest := inv.root.descend(path)
	if n.object == nil && (len(rest) > 0 || len(n.children) == 0) {
		return nil, nil
	}
	term, err := n.convert()
	for ; err == nil && term != nil && len(rest) > 0; rest = rest[1:] {
		key := ast.StringTerm(rest[0])
		if _, isList := term.Value.(*ast.Array); isList {
			if i, err := strconv.Atoi(rest[0]); err == nil {
				key = ast.InternedTerm(i)
			}
		}
		term = term.Get(key)
	}
	return term, err
}

func (n *node) convert() (*ast.Term, error) {
	if n.term != nil {
		return n.term, nil
	}
	if n.object != nil {
		term, err := convert(n.object, whole)
		if err == nil {
			n.term = term
		}
		return term, err
	}
	items := make([][2]*ast.Term, 0, len(n.children))
	for key, child := range n.children {
		term, err := child.convert()
		if err != nil {
			return nil, err
		}
		items = append(items, ast.Item(ast.StringTerm(key), term))
	}
	n.term = ast.ObjectTerm(items...)
	return n.term, nil
}

// store shows OPA an inventory, and no other data. Evaluation calls only Read.
type store struct {
	storage.Store
	inventory *Inventory
	// With joins, it leaves out the objects that cannot matter to the rule on this input.
	joins *join.Joins
	input ast.Value
}

var errNotFound = &storage.Error{Code: storage.NotFoundErr}

func (s store) Read(_ context.Context, _ storage.Transaction, path storage.Path) (any, error) {
	if len(path) == 0 || path[0] != "inventory" {
		return nil, errNotFound
	}
	if term := s.inventory.narrow(path[1:], s.joins, s.input); term != nil {
		return term.Value, nil
	}
	term, err := s.inventory.read(path[1:])
	if err != nil {
		return nil, err
	}
	if term == nil {
		return nil, errNotFound
	}
	return term.Value, nil
}
