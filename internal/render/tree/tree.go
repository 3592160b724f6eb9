// Package tree gives a folder or a git commit as one read-only, confined file system.
//
// [OpenDir] and [OpenCommit] open one. [Resolve] is the only code that follows a
// link, and it refuses any path that would leave the tree. A [Recorder] remembers
// what a build looked at, so that the build can be reused while that stays the same.
package tree

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"strings"
)

const (
	// MaxFileBytes is the size of the largest file that is read.
	MaxFileBytes = 128 << 20
	maxLinks     = 40
)

var (
	// ErrOutside is returned for a path or link that leads out of the tree.
	ErrOutside = errors.New("leads out of the repository")
	// ErrSubmodule is returned for a path in a git submodule, whose files a commit does not hold.
	ErrSubmodule = errors.New("is in a git submodule")
)

// Kind says what a path names.
type Kind uint8

// Devices, pipes and sockets count as Missing.
const (
	Missing Kind = iota
	File
	Dir
	Link
	Submodule
)

// Entry is one name in a folder.
type Entry struct {
	Name string
	Kind Kind
}

// FS is a tree of files. Its methods take clean paths with slashes, "." for the
// top, whose parents are folders and not links. They are safe for concurrent use.
type FS interface {
	Lstat(name string) (Kind, error)
	// ReadDir lists a folder, sorted by name.
	ReadDir(name string) ([]Entry, error)
	// ReadFile gives a file's content, or a link's target. The caller must not change it.
	ReadFile(name string) ([]byte, error)
	// Origin gives the path in the source that name stands for.
	Origin(name string) string
}

// Resolve follows the links and ".." parts of name, and says what is there.
func Resolve(fsys FS, name string) (resolved string, kind Kind, err error) {
	at, kind, links := ".", Dir, 0
	for rest := strings.Split(name, "/"); len(rest) > 0; {
		part := rest[0]
		rest = rest[1:]
		switch {
		case part == "" || part == ".":
			continue
		case part == ".." && at == ".":
			return "", Missing, fmt.Errorf("%s %w", name, ErrOutside)
		case kind == Submodule:
			return "", Missing, fmt.Errorf("%s %w", name, ErrSubmodule)
		case kind != Dir:
			return path.Join(at, part, path.Join(rest...)), Missing, nil
		case part == "..":
			at = path.Dir(at)
			continue
		}
		next := path.Join(at, part)
		if kind, err = fsys.Lstat(next); err != nil {
			return "", Missing, err
		}
		if kind != Link {
			at = next
			continue
		}
		target, err := linkTarget(fsys, next, &links)
		if err != nil {
			return "", Missing, err
		}
		rest, kind = append(strings.Split(target, "/"), rest...), Dir
	}
	return at, kind, nil
}

func linkTarget(fsys FS, name string, links *int) (string, error) {
	if *links++; *links > maxLinks {
		return "", fmt.Errorf("%s: links form a cycle", name)
	}
	target, err := fsys.ReadFile(name)
	if err == nil && path.IsAbs(string(target)) {
		err = fmt.Errorf("the link %s %w", name, ErrOutside)
	}
	return string(target), err
}

// Is reports whether name resolves to something of that kind.
func Is(fsys FS, name string, want Kind) bool {
	_, kind, err := Resolve(fsys, name)
	return err == nil && kind == want
}

// Read gives the content of the file that name resolves to.
func Read(fsys FS, name string) ([]byte, error) {
	resolved, err := expect(fsys, name, File)
	if err != nil {
		return nil, err
	}
	return fsys.ReadFile(resolved)
}

// Folder gives the folder that name resolves to.
func Folder(fsys FS, name string) (string, error) { return expect(fsys, name, Dir) }

func expect(fsys FS, name string, want Kind) (string, error) {
	resolved, kind, err := Resolve(fsys, name)
	switch {
	case err != nil:
		return "", err
	case kind == want:
		return resolved, nil
	case kind == Missing:
		return "", fmt.Errorf("%s: %w", path.Clean(name), fs.ErrNotExist)
	case kind == Submodule:
		return "", fmt.Errorf("%s %w", name, ErrSubmodule)
	case kind == Dir:
		return "", fmt.Errorf("%s is a folder, not a file", name)
	}
	return "", fmt.Errorf("%s is a file, not a folder", name)
}

// Walk visits everything beneath dir in order of name, and follows no link.
// For a folder, visit may return [fs.SkipDir].
func Walk(fsys FS, dir string, visit func(name string, kind Kind) error) error {
	entries, err := fsys.ReadDir(dir)
	if err != nil {
		return err
	}
	for _, entry := range entries {
		name := path.Join(dir, entry.Name)
		err := visit(name, entry.Kind)
		if err == nil && entry.Kind == Dir {
			err = Walk(fsys, name, visit)
		}
		if err != nil && !errors.Is(err, fs.SkipDir) {
			return err
		}
	}
	return nil
}

// Under reports whether name is dir or lies beneath it.
func Under(name, dir string) bool {
	rest, ok := strings.CutPrefix(name, dir)
	return dir == "." || ok && (rest == "" || rest[0] == '/')
}

// Rel gives the path from dir to name, which is [Under] it.
func Rel(name, dir string) string {
	if dir == "." {
		return name
	}
	return path.Join(".", name[len(dir):])
}

func tooLarge(name string) error {
	return fmt.Errorf("%s is larger than %d MiB", name, MaxFileBytes>>20)
}

// Glob gives the paths that match a pattern of [path.Match], in order of name. It lists only the folders that it must.
func Glob(fsys FS, pattern string) ([]string, error) {
	matches := []string{"."}
	for part := range strings.SplitSeq(path.Clean(pattern), "/") {
		if _, err := path.Match(part, ""); err != nil {
			return nil, fmt.Errorf("%q is not a valid pattern", pattern)
		}
		var next []string
		for _, dir := range matches {
			if kind, _ := fsys.Lstat(dir); kind != Dir {
				continue
			}
			entries, err := fsys.ReadDir(dir)
			if err != nil {
				return nil, err
			}
			for _, entry := range entries {
				if ok, _ := path.Match(part, entry.Name); ok {
					next = append(next, path.Join(dir, entry.Name))
				}
			}
		}
		matches = next
	}
	return matches, nil
}

// Digest changes with any file beneath dir.
func Digest(fsys FS, dir string) string {
	sum := sha256.New()
	err := Walk(fsys, dir, func(name string, kind Kind) error {
		if kind == File || kind == Link {
			data, err := fsys.ReadFile(name)
			fmt.Fprintf(sum, "%q %x %v\n", name, sha256.Sum256(data), err)
		}
		return nil
	})
	return fmt.Sprintf("%x %v", sum.Sum(nil), err)
}
