package packs

import (
	"io/fs"
	"slices"
	"strings"
)

// overlay shows a folder as it would be with the files of upper written into it.
type overlay struct{ upper, lower fs.FS }

func (o overlay) Open(name string) (fs.File, error) {
	if f, err := o.upper.Open(name); err == nil {
		return f, nil
	}
	return o.lower.Open(name)
}

func (o overlay) ReadDir(name string) ([]fs.DirEntry, error) {
	upper, err := fs.ReadDir(o.upper, name)
	if err != nil {
		return fs.ReadDir(o.lower, name)
	}
	lower, _ := fs.ReadDir(o.lower, name) // The folder may be a new one.
	entries := slices.Concat(upper, lower)
	slices.SortStableFunc(entries, func(a, b fs.DirEntry) int { return strings.Compare(a.Name(), b.Name()) })
	return slices.CompactFunc(entries, func(a, b fs.DirEntry) bool { return a.Name() == b.Name() }), nil
}
