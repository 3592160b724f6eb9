package tree

import (
	"fmt"
	"io/fs"
	"path"
)

// index is the shape of a tree that is known in advance.
type index struct {
	kinds map[string]Kind
	dirs  map[string][]Entry
}

func newIndex() index { return index{map[string]Kind{".": Dir}, map[string][]Entry{}} }

// add enters name and its parents.
func (x index) add(name string, kind Kind) {
	for ; x.kinds[name] == Missing; name, kind = path.Dir(name), Dir {
		x.kinds[name] = kind
		x.dirs[path.Dir(name)] = append(x.dirs[path.Dir(name)], Entry{path.Base(name), kind})
	}
}

func (x index) sort() {
	for _, entries := range x.dirs {
		sortEntries(entries)
	}
}

// Lstat implements [FS].
func (x index) Lstat(name string) (Kind, error) { return x.kinds[name], nil }

// ReadDir implements [FS].
func (x index) ReadDir(name string) ([]Entry, error) {
	if x.kinds[name] != Dir {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return x.dirs[name], nil
}

// Content is a file of a [Virtual] tree: Data, or else a path in another tree.
// With both, the path is only its origin.
type Content struct {
	From FS
	Path string
	Data []byte
}

// Read gives the file's bytes.
func (c Content) Read() ([]byte, error) {
	if c.From == nil || c.Data != nil {
		return c.Data, nil
	}
	return Read(c.From, c.Path)
}

// Virtual is a tree put together from single files.
type Virtual struct {
	index
	files map[string]Content
}

// NewVirtual makes a tree of the given files, whose names must be clean and relative.
func NewVirtual(files map[string]Content) *Virtual {
	v := &Virtual{newIndex(), files}
	for name := range files {
		v.add(name, File)
	}
	v.sort()
	return v
}

// ReadFile implements [FS].
func (v *Virtual) ReadFile(name string) ([]byte, error) {
	file, ok := v.files[name]
	if !ok {
		return nil, fmt.Errorf("%s: %w", name, fs.ErrNotExist)
	}
	return file.Read()
}

// Origin implements [FS]. A folder stands for the folder of its first file.
func (v *Virtual) Origin(name string) string {
	if file := v.files[name]; file.From != nil {
		return file.From.Origin(file.Path)
	}
	if entries := v.dirs[name]; len(entries) > 0 {
		return path.Dir(v.Origin(path.Join(name, entries[0].Name)))
	}
	return name
}

type sub struct {
	FS
	dir string
}

// Sub gives the tree beneath a resolved folder.
func Sub(fsys FS, dir string) FS {
	if dir == "." {
		return fsys
	}
	return sub{fsys, dir}
}

func (s sub) Lstat(name string) (Kind, error)      { return s.FS.Lstat(path.Join(s.dir, name)) }
func (s sub) ReadDir(name string) ([]Entry, error) { return s.FS.ReadDir(path.Join(s.dir, name)) }
func (s sub) ReadFile(name string) ([]byte, error) { return s.FS.ReadFile(path.Join(s.dir, name)) }
func (s sub) Origin(name string) string            { return s.FS.Origin(path.Join(s.dir, name)) }
