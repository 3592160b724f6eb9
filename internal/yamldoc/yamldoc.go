// Package yamldoc reads YAML and JSON as Kubernetes does, and remembers where
// each field was written.
//
// [Parse] takes a file's bytes, however they were saved. [Split] and
// [Part.Parse] do the same a document at a time. What two tools would read
// differently, such as a duplicate key, is an [Error] and never a guess.
package yamldoc

import (
	"errors"
	"fmt"
	"strconv"

	"go.yaml.in/yaml/v3"

	"github.com/remit/remit/internal/diag"
)

// Document is one value of a YAML or JSON stream.
type Document struct {
	// Value is made of map[string]any, []any, string, bool, int64, float64 and nil.
	Value any
	// Node is the root of the syntax tree, never a DocumentNode. Its lines count from the top of the file.
	Node *yaml.Node
	// Positions is much smaller than Node, and does not keep it alive.
	Positions
}

// Error is a fault in the text. Line and Column count from 1, and are 0 when unknown.
type Error struct {
	Line, Column int
	Msg          string
	// Root is the document's syntax tree, when the fault is not one of syntax.
	Root *yaml.Node
	// TooLarge marks a document that was not parsed at all.
	TooLarge bool
}

func (e *Error) Error() string {
	if e.Line == 0 {
		return e.Msg
	}
	return "line " + strconv.Itoa(e.Line) + ": " + e.Msg
}

// FaultIn places an error in a file, at its line and column if it is an [*Error].
func FaultIn(file string, err error) diag.Fault {
	if located, ok := errors.AsType[*Error](err); ok {
		return diag.Fault{Position: diag.Position{File: file, Line: located.Line, Column: located.Column}, Message: located.Msg}
	}
	return diag.At(diag.Position{File: file}, err)
}

func errorAt(n *yaml.Node, format string, args ...any) *Error {
	return &Error{Line: n.Line, Column: n.Column, Msg: fmt.Sprintf(format, args...)}
}

// Parse reads a stream of YAML or JSON documents and drops the empty ones.
// Every error is an [*Error].
func Parse(raw []byte) ([]*Document, error) {
	text, err := Text(raw)
	if err != nil {
		return nil, err
	}
	var all []*Document
	for _, part := range Split(text) {
		docs, err := part.Parse()
		if err != nil {
			return nil, err
		}
		all = append(all, docs...)
	}
	return all, nil
}

// Parse reads the part. It gives several documents for JSON values that follow
// one another, and none for an empty part. Every error is an [*Error].
func (p Part) Parse() ([]*Document, error) {
	if err := p.checkDensity(); err != nil {
		return nil, err
	}
	roots, err := p.syntax()
	if err != nil {
		return nil, err
	}
	var docs []*Document
	c := newConverter(len(p.Text))
	for _, root := range roots {
		doc, err := c.document(root)
		if err != nil {
			err.Root = root
			return nil, err
		}
		if doc.Value != nil {
			docs = append(docs, doc)
		}
	}
	return docs, nil
}
