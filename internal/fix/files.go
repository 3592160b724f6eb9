package fix

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/yamledit"
)

type action int

// Edits are made in this order, so that a removal moves no list item which another edit has yet to find.
const (
	put action = iota
	appendDocument
	remove
	// removeAndTidy also removes each collection that is left with nothing to say.
	removeAndTidy
)

// edit is one change to one file.
type edit struct {
	action action
	// at names the file, and the line of the entry or of its nearest parent.
	at      diag.Position
	address []string
	value   any
}

// source is a file as it is before any edit.
type source struct {
	name    string
	content []byte
	*yamledit.File
	// err says why it cannot be edited.
	err error
}

// files reads each file of a repository once.
type files struct {
	repository Repository
	// opened is keyed by the name in a position, and byName by the name that the repository edits by.
	opened, byName map[string]*source
}

func newFiles(repository Repository) *files {
	return &files{repository: repository, opened: map[string]*source{}, byName: map[string]*source{}}
}

var errElsewhere = errors.New("which is no file of this repository")

func (f *files) open(ctx context.Context, file string) *source {
	if known := f.opened[file]; known != nil {
		return known
	}
	s := &source{}
	f.opened[file] = s
	if s.name, s.content, s.err = f.repository.Read(ctx, file); s.err != nil {
		s.err = fmt.Errorf("the value is set in %s, %w", file, errElsewhere)
		return s
	}
	if f.isTemplate(ctx, file) {
		s.err = fmt.Errorf("the value comes from %s, and a chart's templates are never edited", file)
	} else if s.File, s.err = yamledit.Open(s.content); s.err != nil {
		s.err = fmt.Errorf("%s cannot be edited: %w", file, s.err)
	}
	f.byName[s.name] = s
	return s
}

func (f *files) isChart(ctx context.Context, dir string) bool {
	_, _, err := f.repository.Read(ctx, path.Join(dir, "Chart.yaml"))
	return err == nil
}

func (f *files) isDefaults(ctx context.Context, file string) bool {
	return path.Base(file) == "values.yaml" && f.isChart(ctx, path.Dir(file))
}

func (f *files) isTemplate(ctx context.Context, file string) bool {
	for dir := path.Dir(file); dir != path.Dir(dir); dir = path.Dir(dir) {
		if path.Base(dir) == "templates" && f.isChart(ctx, path.Dir(dir)) {
			return true
		}
	}
	return false
}

// apply gives the files that the edits change. An edit that several findings ask for is made once.
func (f *files) apply(edits []edit) (changed []File, err error) {
	edits = slices.Clone(edits)
	slices.SortStableFunc(edits, func(a, b edit) int {
		if a.action >= remove && b.action >= remove {
			return slices.CompareFunc(b.address, a.address, compareKeys)
		}
		return cmp.Compare(a.action, b.action)
	})
	open, made := map[string]*yamledit.File{}, map[string]bool{}
	for _, e := range edits {
		key := fmt.Sprint(e.at.File, min(e.action, remove), e.address, e.value)
		if made[key] {
			continue
		}
		if made[key] = true; open[e.at.File] == nil {
			open[e.at.File], _ = yamledit.Open(f.byName[e.at.File].content) // It was opened before.
		}
		if err := e.make(open[e.at.File]); err != nil {
			return nil, fmt.Errorf("%s:%d cannot be edited: %w", e.at.File, e.at.Line, err)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(open)) {
		if before, after := f.byName[name].content, open[name].Bytes(); !bytes.Equal(before, after) {
			changed = append(changed, File{Name: name, Before: before, After: after})
		}
	}
	return changed, nil
}

func compareKeys(a, b string) int {
	i, _ := strconv.Atoi(a) // Keys that are no numbers compare as text.
	j, _ := strconv.Atoi(b)
	return cmp.Or(cmp.Compare(i, j), strings.Compare(a, b))
}

func (e edit) make(file *yamledit.File) error {
	switch e.action {
	case put:
		return file.Put(e.address, e.value)
	case appendDocument:
		return file.Append(nested.Map(e.value))
	case removeAndTidy:
		if entry := file.At(e.address); entry != nil {
			return file.Remove(outermostEmptied(entry).Address)
		}
	}
	return file.Remove(e.address)
}

// outermostEmptied climbs from an entry through the parents that hold nothing else, but for what only says which thing to patch.
func outermostEmptied(e *yamledit.Entry) *yamledit.Entry {
	outermost := e
	for ; len(e.Parent.Address) > 1; e = e.Parent {
		var selectors []string
		switch {
		case e.Parent.IsDocument():
			selectors = []string{"apiVersion", "kind", "metadata"}
		case nested.List(e.Parent.Parent.Value) != nil:
			selectors = []string{"name", "target"}
		}
		if slices.ContainsFunc(e.Parent.Children, func(other *yamledit.Entry) bool { return other != e && !slices.Contains(selectors, other.Key()) }) {
			break
		}
		if !e.Parent.IsDocument() {
			outermost = e.Parent
		}
	}
	return outermost
}
