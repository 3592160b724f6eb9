// Package manifests finds the Kubernetes objects in files, and remembers where
// each was written.
//
// [Read] takes files, folders and standard input; [Parse] takes one file's
// bytes. Both unpack lists and AdmissionReviews. Every document ends up as an
// item, as a fault or in the count of those skipped: none is dropped unseen.
package manifests

import (
	"errors"
	"runtime"
	"sync"

	"golang.org/x/sync/errgroup"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// Item is one object, or one AdmissionReview.
type Item struct {
	Object  bundles.Object // Nil in the review of a DELETE.
	Request *Request       // Nil unless the item came as an AdmissionReview.
	File    string
	// Positions are those of Object, or else of the old object.
	Positions yamldoc.Positions
	// Reread is set if Object is an outline, which has only its type and its names. It gives the whole object.
	Reread func() bundles.Object
}

// Request is what an AdmissionReview says beside the object. It leaves out the requester.
type Request struct {
	Operation, SubResource string
	Ref                    bundles.ObjectRef
	OldObject              bundles.Object
}

// Review is the question to put to the cluster bundle. A bare object is a CREATE.
func (it Item) Review() bundles.Review {
	review := bundles.Review{Object: it.Object}
	if r := it.Request; r != nil {
		review.Operation, review.SubResource, review.Ref, review.OldObject = r.Operation, r.SubResource, r.Ref, r.OldObject
	}
	return review
}

// Line gives the line of the field at path, or of its nearest parent.
func (it Item) Line(path []string) int { return it.Locate(path).Line }

// Locate gives the place of the field at path, or of its nearest parent.
func (it Item) Locate(path []string) diag.Position {
	line, column := it.Positions.Position(path...)
	return diag.Position{File: it.File, Line: line, Column: column}
}

// Contents is what some files hold, in the order read.
type Contents struct {
	Items []Item
	// Skipped has the start of each document that is no Kubernetes object.
	Skipped []diag.Position
	// Faults has what could not be read. The documents around a fault are still in Items.
	Faults []diag.Fault
}

func (c *Contents) add(more Contents) {
	c.Items = append(c.Items, more.Items...)
	c.Skipped = append(c.Skipped, more.Skipped...)
	c.Faults = append(c.Faults, more.Faults...)
}

// Parse reads the bytes of the file with the given name.
func Parse(file string, raw []byte) Contents {
	var b batch
	b.parse(source{file: file}, raw)
	return b.wait()
}

// ParseInFolder is [Parse] for a file that nobody named, which may be some editor's JSON with comments.
// Outlines is as in [Options].
func ParseInFolder(file string, raw []byte, outlines bool) Contents {
	var b batch
	b.parse(source{file: file, optional: isOtherJSON(file, raw), outlines: outlines}, raw)
	return b.wait()
}

// ParseFixture is [Parse] for test data, where an object of a built-in kind may leave out its apiVersion.
func ParseFixture(file string, raw []byte) Contents {
	var b batch
	b.parse(source{file: file, fixture: true}, raw)
	return b.wait()
}

// source is a file, and how to take what is in it.
type source struct {
	file    string
	fixture bool
	// optional marks a file that cannot hold an object, so that its faults do not matter.
	optional bool
	outlines bool
}

// batch parses documents on every core, and keeps their order.
type batch struct {
	group   errgroup.Group
	limited bool
	slots   []*Contents
}

// partsPerTask keeps the cost of starting a task small beside the parsing.
const partsPerTask = 32

// readers carries what one file's reader has parsed over to the next file.
var readers = sync.Pool{New: func() any { return &yamldoc.Reader{} }}

func (b *batch) slot() *Contents {
	b.slots = append(b.slots, &Contents{})
	return b.slots[len(b.slots)-1]
}

func (b *batch) parse(src source, raw []byte) {
	if !b.limited {
		b.group.SetLimit(runtime.GOMAXPROCS(0))
		b.limited = true
	}
	text, err := yamldoc.Text(raw)
	if err != nil {
		collector{src, b.slot()}.unreadable(err, nil)
		return
	}
	for parts := yamldoc.Split(text); len(parts) > 0; {
		c, mine := collector{src, b.slot()}, parts[:min(len(parts), partsPerTask)]
		parts = parts[len(mine):]
		b.group.Go(func() error {
			reader := readers.Get().(*yamldoc.Reader)
			defer readers.Put(reader)
			for _, part := range mine {
				c.part(reader, part)
			}
			return nil
		})
	}
}

func (b *batch) wait() Contents {
	_ = b.group.Wait() // Tasks put their faults in their slots.
	var all Contents
	for _, slot := range b.slots {
		all.add(*slot)
	}
	return all
}

func (b *batch) fail(file string, err error) {
	if cause := errors.Unwrap(err); cause != nil && diag.Hint(err) == "" {
		err = cause // The path is in the position already.
	}
	b.slot().Faults = []diag.Fault{{Position: diag.Position{File: file}, Message: err.Error(), Hint: diag.Hint(err)}}
}
