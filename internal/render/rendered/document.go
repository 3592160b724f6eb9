package rendered

import (
	"errors"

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
		inner := p.Inside(line)
		inner.Block = p.Block && doc.IsBlock(path...)
		return inner
	}
}

// FileFailure places an error in a file, at its line if it is a YAML error.
func FileFailure(file string, err error) Failure {
	if syntax, ok := errors.AsType[*yamldoc.Error](err); ok {
		return Failure{Position: Position{File: file, Line: syntax.Line}, Err: errors.New(syntax.Msg)}
	}
	return Failure{Position: Position{File: file}, Err: err}
}

// Item gives the locator of an object that was read from a file.
func Item(item *manifests.Item) Locator {
	return func(path ...string) Position {
		at := item.Locate(path)
		return Position{File: at.File, Line: at.Line, Column: at.Column, Block: item.Positions.IsBlock(path...)}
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

// Fault gives a file's fault as a failure.
func Fault(fault diag.Fault) Failure {
	at := Position{File: fault.File, Line: fault.Line, Column: fault.Column}
	return Failure{Position: at, Err: diag.WithHint(errors.New(fault.Message), fault.Hint)}
}
