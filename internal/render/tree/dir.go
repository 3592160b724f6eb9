package tree

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"
	"syscall"
)

// Disk is a folder on disk. It leaves out .git, which may hold credentials.
type Disk struct{ root *os.Root }

// OpenDir opens a folder.
func OpenDir(dir string) (*Disk, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	return &Disk{root}, nil
}

// Close releases the folder.
func (d *Disk) Close() error { return d.root.Close() }

// Origin implements [FS].
func (*Disk) Origin(name string) string { return name }

// Lstat implements [FS].
func (d *Disk) Lstat(name string) (Kind, error) {
	if isGit(name[strings.LastIndexByte(name, '/')+1:]) {
		return Missing, nil
	}
	info, err := d.root.Lstat(name)
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENAMETOOLONG) || errors.Is(err, syscall.ENOTDIR) {
		return Missing, nil
	}
	if err != nil {
		return Missing, err
	}
	return kindOf(info.Mode()), nil
}

// ReadDir implements [FS].
func (d *Disk) ReadDir(name string) ([]Entry, error) {
	f, err := d.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	found, err := f.ReadDir(-1)
	entries := make([]Entry, 0, len(found))
	for _, e := range found {
		if kind := kindOf(e.Type()); kind != Missing && !isGit(e.Name()) {
			entries = append(entries, Entry{e.Name(), kind})
		}
	}
	sortEntries(entries)
	return entries, err
}

// ReadFile implements [FS].
func (d *Disk) ReadFile(name string) ([]byte, error) {
	info, err := d.root.Lstat(name)
	switch {
	case err != nil:
		return nil, err
	case kindOf(info.Mode()) == Link:
		target, err := d.root.Readlink(name)
		return []byte(target), err
	case kindOf(info.Mode()) != File:
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrInvalid}
	case info.Size() > MaxFileBytes:
		return nil, tooLarge(name)
	}
	f, err := d.root.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	data := bytes.NewBuffer(make([]byte, 0, info.Size()+bytes.MinRead))
	if _, err = data.ReadFrom(io.LimitReader(f, MaxFileBytes+1)); data.Len() > MaxFileBytes {
		return nil, tooLarge(name)
	}
	return data.Bytes(), err
}

func isGit(name string) bool { return strings.EqualFold(name, ".git") }

func kindOf(mode fs.FileMode) Kind {
	switch mode.Type() {
	case 0:
		return File
	case fs.ModeDir:
		return Dir
	case fs.ModeSymlink:
		return Link
	}
	return Missing
}

func sortEntries(entries []Entry) {
	slices.SortFunc(entries, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
}
