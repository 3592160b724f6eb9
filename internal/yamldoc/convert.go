package yamldoc

import (
	"reflect"
	"slices"
	"strconv"

	"go.yaml.in/yaml/v3"
)

const (
	maxDepth = 500
	// Aliases may add this many values for each byte of a document, up to maxAliased.
	aliasedPerByte = 10
	maxAliased     = 1 << 20
)

// converter turns a syntax tree into a value and its positions.
type converter struct {
	budget int // Values still to be had, which stops aliases that multiply.
	tape   tape
	// These move the positions of a tree that was parsed apart from its document.
	lineShift, columnShift int
}

func newConverter(size int) *converter {
	return &converter{budget: 2*size + min(aliasedPerByte*size, maxAliased), tape: make(tape, 0, size)}
}

func (c *converter) document(root *yaml.Node) (*Document, *Error) {
	c.tape = c.tape[:0]
	value, err := c.entry("", root, root, 0)
	if err != nil {
		return nil, err
	}
	return &Document{Value: value, Node: root, Positions: Positions{string(c.tape)}}, nil
}

// spend accounts for one more value. Long text counts as several.
func (c *converter) spend(n *yaml.Node, text, depth int) *Error {
	if depth > maxDepth {
		return errorAt(n, "nested more than %d levels deep, or an anchor contains itself", maxDepth)
	}
	if c.budget -= 1 + text/64; c.budget < 0 {
		return errorAt(n, "aliases expand to far more than the size of the document")
	}
	return nil
}

// entry converts n, and records it under key as written where the node at is.
func (c *converter) entry(key string, at, n *yaml.Node, depth int) (value any, err *Error) {
	n = resolve(n)
	if err := c.spend(at, len(key)+len(n.Value), depth); err != nil {
		return nil, err
	}
	column := at.Column + c.columnShift
	if n.Style&yaml.LiteralStyle != 0 && n.Line == at.Line {
		column = -column
	}
	mark := c.tape.open(key, at.Line+c.lineShift, column)
	value, err = c.value(n, depth)
	c.tape.close(mark)
	return value, err
}

func (c *converter) value(n *yaml.Node, depth int) (any, *Error) {
	switch n.Kind {
	case yaml.MappingNode:
		return c.mapping(n, depth)
	case yaml.SequenceNode:
		return c.sequence(n, depth)
	}
	return scalarValue(n)
}

func (c *converter) sequence(n *yaml.Node, depth int) (list []any, err *Error) {
	list = make([]any, len(n.Content))
	for i, child := range n.Content {
		if list[i], err = c.entry(strconv.Itoa(i), child, child, depth+1); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c *converter) mapping(n *yaml.Node, depth int) (map[string]any, *Error) {
	fields, err := c.fields(n, depth)
	if err != nil {
		return nil, err
	}
	object := make(map[string]any, len(fields))
	for _, f := range fields {
		if object[f.name], err = c.entry(f.name, f.key, f.value, depth+1); err != nil {
			return nil, err
		}
	}
	return object, nil
}

type field struct {
	name       string
	key, value *yaml.Node
	merged     bool
}

// fieldList is a mapping's fields, each name once.
type fieldList struct {
	fields []field
	// index is made once there are more fields than are quick to search.
	index map[string]int
}

const maxSearchedFields = 8

func (l *fieldList) add(f field) {
	l.fields = append(l.fields, f)
	if len(l.fields) <= maxSearchedFields {
		return
	}
	if l.index == nil {
		l.index = make(map[string]int, cap(l.fields))
	}
	for i := len(l.index); i < len(l.fields); i++ {
		l.index[l.fields[i].name] = i
	}
}

func (l *fieldList) find(name string) (at int, found bool) {
	if l.index != nil {
		at, found = l.index[name]
		return at, found
	}
	at = slices.IndexFunc(l.fields, func(f field) bool { return f.name == name })
	return at, at >= 0
}

// fields lists a mapping's own fields and those that its merge keys bring in.
func (c *converter) fields(n *yaml.Node, depth int) ([]field, *Error) {
	list := fieldList{fields: make([]field, 0, len(n.Content)/2)}
	for i := 0; i+1 < len(n.Content); i += 2 {
		key, value := n.Content[i], n.Content[i+1]
		if key.Tag == "!!merge" && key.Value == "<<" {
			merged, err := c.merged(value, depth)
			if err != nil {
				return nil, err
			}
			for _, f := range merged {
				if at, taken := list.find(f.name); !taken {
					list.add(f)
				} else if err := c.agree(list.fields[at], f, key, depth); err != nil {
					return nil, err
				}
			}
			continue
		}
		name, err := keyText(key)
		if err != nil {
			return nil, err
		}
		switch at, taken := list.find(name); {
		case !taken:
			list.add(field{name: name, key: key, value: value})
		case list.fields[at].merged:
			list.fields[at] = field{name: name, key: key, value: value}
		default:
			return nil, errorAt(key, "duplicate key %.80q, first set on line %d", name, list.fields[at].key.Line)
		}
	}
	return list.fields, nil
}

// merged lists what one merge key brings in. Of several maps, the first that has a key wins.
func (c *converter) merged(n *yaml.Node, depth int) ([]field, *Error) {
	sources := []*yaml.Node{n}
	if n.Kind == yaml.SequenceNode {
		sources = n.Content
	}
	var list fieldList
	for _, source := range sources {
		target := resolve(source)
		if target.Kind != yaml.MappingNode {
			return nil, errorAt(source, "<< takes a map or a list of maps")
		}
		if err := c.spend(source, 32*len(target.Content), depth); err != nil {
			return nil, err
		}
		fields, err := c.fields(target, depth+1)
		if err != nil {
			return nil, err
		}
		for _, f := range fields {
			if _, taken := list.find(f.name); !taken {
				f.merged = true
				list.add(f)
			}
		}
	}
	return list.fields, nil
}

// agree refuses a merge that would change a key written above it. kubectl lets
// the merge win and Kustomize the key, so no verdict would hold for both.
func (c *converter) agree(above, merged field, mergeKey *yaml.Node, depth int) *Error {
	defer func(length int) { c.tape = c.tape[:length] }(len(c.tape))
	var values [2]any
	for i, f := range []field{above, merged} {
		var err *Error
		if values[i], err = c.entry(f.name, f.key, f.value, depth+1); err != nil {
			return err
		}
	}
	if reflect.DeepEqual(values[0], values[1]) {
		return nil
	}
	return errorAt(mergeKey, "<< sets %.80q again after line %d, and tools differ on which value wins: put one << first in its map",
		above.name, above.key.Line)
}
