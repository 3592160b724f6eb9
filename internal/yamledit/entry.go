package yamledit

import (
	"cmp"
	"errors"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// Entry is a document, a field of a mapping, or an item of a list. It describes
// the file as it was when the entry was found, so keep its Address across an edit.
type Entry struct {
	// Address is the document's number and then the keys and list positions that lead here.
	// Beneath a literal block that holds YAML, it starts again with a document's number.
	Address  []string
	Parent   *Entry
	Children []*Entry
	Value    any

	// key is nil for a document or a list item.
	key, node *yaml.Node
	// start is the offset of the key, or else of the value. valueStart is past any anchor and tag.
	start, valueStart int
	isDocument        bool
	// inFlow says that the entry lies within braces or brackets.
	inFlow bool
}

// Key gives the last part of the entry's address.
func (e *Entry) Key() string { return e.Address[len(e.Address)-1] }

// IsDocument reports whether the entry is a whole document, of the file or of a literal block.
func (e *Entry) IsDocument() bool { return e.isDocument }

// IsItem reports whether the entry is an item of a list.
func (e *Entry) IsItem() bool { return e.key == nil && !e.isDocument }

// Line gives the line on which the entry starts.
func (e *Entry) Line() int { return cmp.Or(e.key, e.node).Line }

// Document gives the document of the file that holds the entry.
func (e *Entry) Document() *Entry {
	for len(e.Address) > 1 {
		e = e.Parent
	}
	return e
}

func (e *Entry) child(key string) *Entry {
	if i := slices.IndexFunc(e.Children, func(c *Entry) bool { return c.Key() == key }); i >= 0 {
		return e.Children[i]
	}
	return nil
}

// descend follows an address as far as it exists, and gives the rest.
func (e *Entry) descend(address []string) (*Entry, []string) {
	for len(address) > 0 && e.child(address[0]) != nil {
		e, address = e.child(address[0]), address[1:]
	}
	return e, address
}

// At gives the entry at an address, or nil.
func (f *File) At(address []string) *Entry {
	if e, missing := f.root.descend(address); len(missing) == 0 {
		return e
	}
	return nil
}

// Find gives the entries that start at a position, outermost first. Column 0 stands for the whole line.
func (f *File) Find(line, column int) (found []*Entry) {
	var visit func(e *Entry)
	visit = func(e *Entry) {
		for _, child := range e.Children {
			if at := cmp.Or(child.key, child.node); at.Line == line && (column == 0 || at.Column == column) {
				found = append(found, child)
			}
			visit(child)
		}
	}
	visit(f.root)
	return found
}

// parser builds the entries of one state of the file.
type parser struct {
	*File
	// lines holds the offset of each line.
	lines []int
}

func (f *File) parse() error {
	p := parser{File: f, lines: []int{0}}
	for i := range len(f.text) {
		if f.text[i] == '\n' {
			p.lines = append(p.lines, i+1)
		}
	}
	docs, err := yamldoc.Parse([]byte(f.text))
	f.root = &Entry{}
	p.addDocuments(f.root, docs)
	return err
}

func (p parser) addDocuments(parent *Entry, docs []*yamldoc.Document) {
	for i, doc := range docs {
		p.add(parent, strconv.Itoa(i), nil, doc.Node, doc.Value).isDocument = true
	}
}

func (p parser) offset(n *yaml.Node) int {
	offset := p.lines[min(max(n.Line, 1), len(p.lines))-1]
	for range n.Column - 1 {
		_, size := utf8.DecodeRuneInString(p.text[offset:])
		offset += size
	}
	return offset
}

func (p parser) add(parent *Entry, name string, key, node *yaml.Node, value any) *Entry {
	e := &Entry{Address: append(slices.Clone(parent.Address), name), Parent: parent, Value: value, key: key, node: node, start: p.offset(node)}
	e.valueStart, e.inFlow = p.skipProperties(e.start), parent.node != nil && p.isFlow(parent)
	if key != nil {
		e.start = p.offset(key)
	}
	parent.Children = append(parent.Children, e)
	switch {
	case node.Kind == yaml.MappingNode:
		for pair := range slices.Chunk(node.Content, 2) {
			p.add(e, pair[0].Value, pair[0], pair[1], nested.Get(value, pair[0].Value))
		}
	case node.Kind == yaml.SequenceNode:
		for i, item := range node.Content {
			p.add(e, strconv.Itoa(i), nil, item, nested.Get(value, strconv.Itoa(i)))
		}
	case node.Style&yaml.LiteralStyle != 0 && node.Line < len(p.lines):
		// The block is read where it stands, indented, so that positions in it are those of the file.
		if from, to := p.lines[node.Line], p.literalEnd(e); from < to {
			docs, err := yamldoc.Part{Text: []byte(p.text[from:to]), Line: node.Line + 1}.Parse()
			if err == nil && len(docs) == 1 && !nested.IsScalar(docs[0].Value) {
				p.addDocuments(e, docs)
			}
		}
	}
	return e
}

// skipProperties passes over an anchor and a tag.
func (f *File) skipProperties(offset int) int {
	for offset < len(f.text) && (f.text[offset] == '&' || f.text[offset] == '!') {
		offset = f.skipSpace(offset + strings.IndexAny(f.text[offset:]+" ", " \t\n"))
	}
	return offset
}

// isFlow reports whether the entry's value is written in braces or brackets.
func (f *File) isFlow(e *Entry) bool {
	opener := map[yaml.Kind]string{yaml.MappingNode: "{", yaml.SequenceNode: "["}[e.node.Kind]
	return opener != "" && strings.HasPrefix(f.text[e.valueStart:], opener)
}

var errUnusualForm = errors.New("it is written in a form that cannot be edited in place")

// end gives the offset after the last character of the entry's value.
func (f *File) end(e *Entry) (int, error) {
	rest := f.text[e.valueStart:]
	switch n := e.node; {
	case n.Kind == yaml.AliasNode:
		return e.valueStart + len("*"+n.Value), nil
	case f.isFlow(e):
		return f.flowEnd(e)
	case n.Kind != yaml.ScalarNode:
		return f.end(e.Children[len(e.Children)-1])
	case n.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		return f.literalEnd(e), nil
	case n.Value == "" && n.Style == 0 && n.Tag == "!!null":
		return e.valueStart, nil
	case strings.HasPrefix(rest, `"`), strings.HasPrefix(rest, `'`):
		return e.valueStart + quotedLength(rest), nil
	}
	// The words of a plain scalar are as written, though it may be folded over several lines.
	offset := e.valueStart
	for word := range strings.FieldsSeq(e.node.Value) {
		offset = len(f.text) - len(strings.TrimLeft(f.text[offset:], " \t\n"))
		if !strings.HasPrefix(f.text[offset:], word) {
			return 0, errUnusualForm
		}
		offset += len(word)
	}
	return offset, nil
}

func (f *File) flowEnd(e *Entry) (offset int, err error) {
	if offset = e.valueStart + 1; len(e.Children) > 0 {
		if offset, err = f.end(e.Children[len(e.Children)-1]); err != nil {
			return 0, err
		}
	}
	if offset = f.skipSpace(offset); strings.HasPrefix(f.text[offset:], ",") {
		offset = f.skipSpace(offset + 1)
	}
	if offset == len(f.text) || f.text[offset] != '}' && f.text[offset] != ']' {
		return 0, errUnusualForm
	}
	return offset + 1, nil
}

func quotedLength(text string) int {
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch {
		case quote == '"' && text[i] == '\\', quote == '\'' && strings.HasPrefix(text[i:], "''"):
			i++
		case text[i] == quote:
			return i + 1
		}
	}
	return len(text)
}

// literalEnd gives the end of a block scalar's last line of text.
func (f *File) literalEnd(e *Entry) int {
	end := f.lineEnd(e.valueStart)
	for line := range strings.Lines(e.node.Value) {
		// Folding joins lines, so the value's words are followed through the text.
		for word := range strings.FieldsSeq(line) {
			end += max(strings.Index(f.text[end:], word), 0) + len(word)
		}
	}
	return f.lineEnd(min(end, len(f.text)))
}
