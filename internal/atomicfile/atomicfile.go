// Package atomicfile replaces files so that a reader, or a restart after a
// crash, finds the old content or the new and never part of either.
package atomicfile

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
)

// Write replaces the file at path, and returns once the change is on disk.
func Write(path string, content []byte, mode fs.FileMode) error {
	return WriteAll(filepath.Dir(path), map[string][]byte{filepath.Base(path): content}, mode)
}

// WriteAll replaces several files of one folder, by name. It replaces none until
// all are on disk, so a full disk leaves every old one in place.
func WriteAll(dir string, files map[string][]byte, mode fs.FileMode) error {
	staged := map[string]string{}
	for name, content := range files {
		path := filepath.Join(dir, name)
		temp, err := stage(path, content, mode)
		if err != nil {
			return fmt.Errorf("replace %s: %w", path, err)
		}
		defer os.Remove(temp)
		staged[path] = temp
	}
	for path, temp := range staged {
		if err := os.Rename(temp, path); err != nil {
			return fmt.Errorf("replace %s: %w", path, err)
		}
	}
	folder, err := os.Open(dir)
	if err != nil {
		return err
	}
	_ = folder.Sync() // Some file systems cannot sync a directory.
	return folder.Close()
}

// stage writes the content beside path, and returns the temporary file's name.
func stage(path string, content []byte, mode fs.FileMode) (string, error) {
	if info, err := os.Lstat(path); err == nil && info.IsDir() {
		return "", errors.New("it is a folder")
	}
	temp, err := os.CreateTemp(filepath.Dir(path), "."+filepath.Base(path)+".*")
	if err != nil {
		return "", err
	}
	_, err = temp.Write(content)
	if err := cmp.Or(err, temp.Chmod(mode), temp.Sync(), temp.Close()); err != nil {
		os.Remove(temp.Name())
		return "", err
	}
	return temp.Name(), nil
}
