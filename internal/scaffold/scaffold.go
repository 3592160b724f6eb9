// Package scaffold writes a starting policy into a user's folder.
//
// [Fit] adapts the shipped policy to a repository, and contacts nothing.
// [Populate] adds files and never changes one. If it fails, it leaves no file behind.
package scaffold

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// ErrConflict means that a file is already there, with other content.
var ErrConflict = errors.New("already there with other content")

// Populate copies the files of fsys that dir lacks, and returns how many it
// wrote. If any is there with other content, it writes none.
func Populate(dir string, fsys fs.FS) (int, error) {
	missing, err := missingFiles(dir, fsys)
	if err != nil {
		return 0, err
	}
	var written []string
	for _, path := range slices.Sorted(maps.Keys(missing)) {
		if err := create(path, missing[path]); err != nil {
			for _, path := range written {
				os.Remove(path)
			}
			return 0, err
		}
		written = append(written, path)
	}
	return len(written), nil
}

func missingFiles(dir string, fsys fs.FS) (map[string][]byte, error) {
	missing := map[string][]byte{}
	var conflicts []string
	err := fs.WalkDir(fsys, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		want, err := fs.ReadFile(fsys, name)
		if err != nil {
			return err
		}
		path := filepath.Join(dir, filepath.FromSlash(name))
		switch have, err := os.ReadFile(path); {
		case errors.Is(err, fs.ErrNotExist):
			missing[path] = want
		case err != nil:
			return err
		case !bytes.Equal(have, want):
			conflicts = append(conflicts, path)
		}
		return nil
	})
	if err == nil && conflicts != nil {
		err = fmt.Errorf("%w: %s", ErrConflict, strings.Join(conflicts, ", "))
	}
	return missing, err
}

func create(path string, content []byte) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.Write(content)
	if err = errors.Join(err, file.Close()); err != nil {
		os.Remove(path)
	}
	return err
}
