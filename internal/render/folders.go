package render

import (
	"context"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/render/tree"
)

// Folders is the rendering of some folders on disk that share a repository.
type Folders struct {
	*Result
	// given holds the folders as the user wrote them, and within their paths in the repository.
	given, within []string
}

// Path gives a file of the repository as the user would write it, starting from one of the folders.
func (f *Folders) Path(file string) string {
	if file == "" {
		return ""
	}
	i := max(0, slices.IndexFunc(f.within, func(dir string) bool { return tree.Under(file, dir) }))
	relative, err := filepath.Rel(f.within[i], file)
	if err != nil {
		return file
	}
	return filepath.ToSlash(filepath.Join(f.given[i], relative))
}

// Excluder decides by its names whether a file or folder is left out.
type Excluder func(names ...string) bool

// OnDisk renders folders, with one result for each repository that they lie in. A
// folder's repository is top, if that is given; else its git work tree; else the
// working directory, if it lies under that; else the folder itself.
func OnDisk(ctx context.Context, folders []string, top string, exclude Excluder, opts Options) ([]*Folders, error) {
	var results []*Folders
	var tops []string
	for _, folder := range folders {
		repository, within, err := locate(folder, top)
		if err != nil {
			return nil, err
		}
		i := slices.Index(tops, repository)
		if i < 0 {
			i, tops, results = len(tops), append(tops, repository), append(results, &Folders{})
		}
		results[i].given, results[i].within = append(results[i].given, folder), append(results[i].within, within)
	}
	for i, f := range results {
		if err := f.render(ctx, tops[i], exclude, opts); err != nil {
			return nil, err
		}
	}
	return results, nil
}

func (f *Folders) render(ctx context.Context, top string, exclude Excluder, opts Options) error {
	source, err := OpenDir(top)
	if err != nil {
		return err
	}
	defer source.Close()
	opts.Within, opts.Edited = f.within, editedWithin(top, opts.Edited)
	opts.Exclude = func(name string) bool {
		names := []string{path.Base(name), f.Path(name)}
		for _, dir := range f.within {
			if tree.Under(name, dir) {
				names = append(names, tree.Rel(name, dir))
			}
		}
		return exclude(names...)
	}
	f.Result, err = Part(ctx, source, opts)
	return err
}

// locate gives the repository of a folder, and the folder's path in it.
func locate(folder, top string) (repository, within string, err error) {
	dir, err := realPath(folder)
	if err != nil {
		return "", "", err
	}
	if repository = workTree(dir); top != "" || repository == "" {
		if repository, err = realPath(top); err != nil {
			return "", "", err
		}
	}
	within, err = filepath.Rel(repository, dir)
	switch {
	case err == nil && filepath.IsLocal(within):
		return repository, filepath.ToSlash(within), nil
	case top != "":
		return "", "", diag.WithHint(fmt.Errorf("%s is not inside %s", folder, top), "give --root the top of the repository that holds it")
	}
	return dir, ".", nil
}

func realPath(name string) (string, error) {
	absolute, err := filepath.Abs(name)
	if err != nil {
		return "", err
	}
	return filepath.EvalSymlinks(absolute)
}

func workTree(dir string) string {
	for ; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Lstat(filepath.Join(dir, ".git")); err == nil {
			return dir
		}
	}
	return ""
}
