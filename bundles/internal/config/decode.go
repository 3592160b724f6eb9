package config

import (
	"slices"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// Fault is something wrong at a path in a YAML document.
type Fault struct {
	Path    []string
	Message string
	Hint    string
}

// Under moves the fault beneath a parent path.
func (f Fault) Under(parent ...string) Fault {
	f.Path = slices.Concat(parent, f.Path)
	return f
}

// In locates the fault in a document, which may be nil.
func (f Fault) In(file string, doc *yamldoc.Document) diag.Problem {
	p := diag.Problem{Position: diag.Position{File: file}, Check: diag.CheckCompile, Level: diag.Error, Message: f.Message, Hint: f.Hint}
	if doc != nil {
		p.Line, p.Column = doc.Position(f.Path...)
	}
	return p
}

// Decode is [yamldoc.Decode] for a file of a policy.
func Decode[T any](value any, into *T) (faults []Fault) {
	for _, fault := range yamldoc.Decode(value, into) {
		faults = append(faults, Fault(fault))
	}
	return faults
}

func child(path []string, keys ...string) []string { return slices.Concat(path, keys) }
