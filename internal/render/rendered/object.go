// Package rendered holds what every part of the renderer produces: an [Object]
// that knows where its fields came from, a [Gap] for what could not be
// followed, and a [Failure] for what could not be built.
package rendered

import (
	"fmt"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/manifests"
)

// Position is a place in the repository. File is relative to the source's top
// and uses slashes. Line and Column count from 1, and are 0 when unknown.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line,omitempty"`
	Column int    `json:"column,omitempty"`
	// Block says that the value is a literal block, whose text starts on the next line.
	Block bool `json:"-"`
}

// String gives file:line.
func (p Position) String() string {
	if p.Line == 0 {
		return p.File
	}
	return fmt.Sprintf("%s:%d", p.File, p.Line)
}

// Locator finds the line that set a field. List positions are decimal.
type Locator func(path ...string) Position

// Object is a Kubernetes object as the reconciler would apply it.
type Object struct {
	// Value may be shared between results and must not be changed. It holds a
	// Secret's real values, so print [Object.Redacted] instead.
	Value bundles.Object
	// Unknown lists the paths whose real value is not in the repository.
	Unknown [][]string
	// Locate gives the file and line that set a field, or its nearest parent; with
	// no path, where the object is defined. It works after the source is closed.
	// The first call for a root can cost a build.
	Locate Locator
	// File holds a plain object. It is empty for one that was built.
	File string
	Root *Root
	// Request is set for an AdmissionReview in a plain file. Value is nil if that is a DELETE.
	Request *manifests.Request
}

// Review is the question to put to the cluster bundle about the object.
func (o *Object) Review() bundles.Review {
	review := manifests.Item{Object: o.Value, Request: o.Request}.Review()
	review.Unknown = o.Unknown
	return review
}

// Root is one thing that is built as a whole.
type Root struct {
	// Path is the folder or chart that was built.
	Path string
	// Unit is the Flux Kustomization, HelmRelease, Application or ApplicationSet
	// that applies it. It is zero for a root that nothing in the repository applies.
	Unit bundles.ObjectRef
	// Parent is the root that holds Unit.
	Parent *Root
	// Inputs lists, sorted, the files that the build read, the folders that it
	// listed and the paths that it looked for in vain.
	Inputs []string
	// Reused says that the build was taken from an earlier result.
	Reused bool
}

// Gap is something that a reconciler would apply and the renderer did not follow.
type Gap struct {
	Position
	// Unit is the object that asks for it, if there is one.
	Unit bundles.ObjectRef `json:"unit,omitzero"`
	// What names it, and why it was not followed.
	What string `json:"what"`
	// Hint is the setting or step that would let it be checked.
	Hint string `json:"hint,omitempty"`
	// Digest changes when Unit does, so two commits can be compared for a change to something unchecked.
	Digest string `json:"-"`
}

// Failure is a file that could not be read or a root that could not be built.
type Failure struct {
	Position
	Unit bundles.ObjectRef
	// Err may carry a hint.
	Err error
}

// Error gives the place, the unit and the cause.
func (f Failure) Error() string {
	text := f.Err.Error()
	if f.Unit.Kind != "" {
		text = f.Unit.String() + ": " + text
	}
	if f.File == "" {
		return text
	}
	return f.String() + ": " + text
}

// Unwrap returns the cause.
func (f Failure) Unwrap() error { return f.Err }

// SubmoduleGap reports a git submodule, whose files a commit does not hold.
func SubmoduleGap(dir string) Gap {
	return Gap{Position: Position{File: dir}, What: "the git submodule " + dir, Hint: "check it in its own repository"}
}
