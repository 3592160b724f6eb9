package flux

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/tree"
)

// filtered is a tree without some of its files. Its folders all stay.
type filtered struct {
	tree.FS
	omits func(name string) bool
}

// sparse gives the files of a sparse checkout. Like source-controller, it matches plain prefixes and not whole folder names.
func sparse(fsys tree.FS, prefixes []string) tree.FS {
	if len(prefixes) == 0 {
		return fsys
	}
	return filtered{fsys, func(name string) bool {
		return !slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(name, prefix) })
	}}
}

// Lstat implements [tree.FS].
func (f filtered) Lstat(name string) (tree.Kind, error) {
	kind, err := f.FS.Lstat(name)
	if kind != tree.Dir && kind != tree.Missing && f.omits(name) {
		return tree.Missing, nil
	}
	return kind, err
}

// ReadDir implements [tree.FS].
func (f filtered) ReadDir(dir string) ([]tree.Entry, error) {
	entries, err := f.FS.ReadDir(dir)
	return slices.DeleteFunc(slices.Clone(entries), func(e tree.Entry) bool {
		return e.Kind != tree.Dir && f.omits(path.Join(dir, e.Name))
	}), err
}

// ReadFile implements [tree.FS].
func (f filtered) ReadFile(name string) ([]byte, error) {
	if f.omits(name) {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return f.FS.ReadFile(name)
}
