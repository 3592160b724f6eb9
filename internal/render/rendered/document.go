package rendered

import (
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/manifests"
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
		line, _ := doc.Position(path...)
		inner := p
		if p.Block {
			inner.Line, inner.Column = p.Line+line, 0
		}
		inner.Block = p.Block && doc.IsBlock(path...)
		return inner
	}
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

// Plain gives items as the objects of plain files.
func Plain(items []manifests.Item) []*Object {
	objects, pointers := make([]Object, len(items)), make([]*Object, len(items))
	for i := range items {
		item, o := &items[i], &objects[i]
		*o = Object{Value: item.Object, Request: item.Request, File: item.File, Locate: Item(item)}
		// An AdmissionReview is what the cluster was sent, so its values are final.
		if pointers[i] = o; item.Request == nil {
			o.MarkEncrypted()
			o.MarkVariables()
		}
	}
	return pointers
}
