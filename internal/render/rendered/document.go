package rendered

import (
	"bytes"
	"slices"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamldoc"
)

// In gives the locator of a document in a file.
func In(file string, doc *yamldoc.Document) Locator {
	return func(path ...string) Position {
		line, column := doc.Position(path...)
		return Position{File: file, Line: line, Column: column, Block: doc.IsBlock(path...)}
	}
}

// InText gives the locator of a document that is itself the text of the field at p.
func InText(p Position, doc *yamldoc.Document) Locator {
	return func(path ...string) Position {
		line, column := doc.Position(path...)
		inner := LineInText(p, line)
		if p.Block && p.Line == 0 {
			inner.Column = column
		}
		inner.Block = p.Block && doc.IsBlock(path...)
		return inner
	}
}

// LineInText gives the position of a line of the text that is the value at p.
func LineInText(p Position, line int) Position {
	if p.Block {
		p.Line, p.Column, p.Block = p.Line+line, 0, false
	}
	return p
}

// WholeFile is the position of a value whose text is a whole file.
func WholeFile(name string) Position { return Position{File: name, Block: true} }

// LineInTemplate follows a field's keys down a template, which is not YAML until it is rendered.
func LineInTemplate(template []byte, field []string) int {
	lines, at := bytes.Split(template, []byte("\n")), 0
	for _, key := range field {
		if i := slices.IndexFunc(lines[at:], func(line []byte) bool {
			return bytes.HasPrefix(bytes.TrimLeft(line, " -"), []byte(key+":"))
		}); i >= 0 {
			at += i
		}
	}
	return at + 1
}

// FileFailure places an error in a file, at its line if it is a YAML error.
func FileFailure(file string, err error) diag.Fault {
	fault := yamldoc.FaultIn(file, err)
	fault.Column = 0
	return fault
}

// Item gives the locator of an object that was read from a file.
func Item(item *manifests.Item) Locator {
	return func(path ...string) Position {
		at := item.Locate(path)
		at.Block = item.Positions.IsBlock(path...)
		return at
	}
}

// Whole returns the object with all its fields. That is o itself, unless Value is an outline; see [manifests.Options].
func (o *Object) Whole() *Object {
	if o.reread == nil {
		return o
	}
	whole := *o
	whole.Value, whole.Unknown, whole.reread = o.reread(), nil, nil
	whole.MarkEncrypted()
	whole.MarkVariables()
	// The outline may have been given a default namespace.
	if namespace := o.Value.Ref().Namespace; namespace != whole.Value.Ref().Namespace {
		whole.Value = nested.With(whole.Value, namespace, "metadata", "namespace")
	}
	return &whole
}

// Plain gives items as the objects of plain files.
func Plain(items []manifests.Item) []*Object {
	objects, pointers := make([]Object, len(items)), make([]*Object, len(items))
	for i := range items {
		item, o := &items[i], &objects[i]
		*o = Object{Value: item.Object, Request: item.Request, File: item.File, Locate: Item(item), reread: item.Reread}
		// An AdmissionReview is what the cluster was sent, so its values are final.
		if pointers[i] = o; item.Request == nil {
			o.MarkEncrypted()
			o.MarkVariables()
		}
	}
	return pointers
}
