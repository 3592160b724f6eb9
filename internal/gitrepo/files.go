package gitrepo

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"path"
	"strconv"
	"strings"
	"testing/fstest"
)

// The modes of the entries in a git tree that are not plain files.
const (
	modeSymlink   = "120000"
	modeSubmodule = "160000"
)

// Entry is a file, symbolic link or submodule in a commit.
type Entry struct {
	Path string
	ID   string
	mode string
}

// IsSymlink reports whether the entry's content is the target of a link.
func (e Entry) IsSymlink() bool { return e.mode == modeSymlink }

// IsSubmodule reports whether the entry is a commit of another repository, and so has no content here.
func (e Entry) IsSubmodule() bool { return e.mode == modeSubmodule }

// List returns everything under dir ("" for the root) in a commit, with paths relative to dir.
func (r *Repo) List(ctx context.Context, commit, dir string) ([]Entry, error) {
	out, err := r.Run(ctx, "ls-tree", "-r", "-z", "--full-tree", "--end-of-options", commit+":"+dir)
	if err != nil {
		return nil, err
	}
	var entries []Entry
	for record := range strings.SplitSeq(string(out), "\x00") {
		meta, name, _ := strings.Cut(record, "\t")
		fields := strings.Fields(meta)
		if len(fields) != 3 {
			continue // The end of the output.
		}
		if !fs.ValidPath(name) {
			return nil, fmt.Errorf("commit %s holds the unsafe path %q", commit, name)
		}
		entries = append(entries, Entry{Path: name, ID: fields[2], mode: fields[0]})
	}
	return entries, nil
}

// ReadFile returns a file of a commit, following links that stay inside the
// repository. The error for a file that is not there matches [fs.ErrNotExist].
func (r *Repo) ReadFile(ctx context.Context, commit, name string) ([]byte, error) {
	objects, err := r.readObjects(ctx, []string{commit + ":" + name})
	if err != nil {
		return nil, err
	}
	if objects[0].kind != "blob" {
		// Git says "missing" of a commit that it lacks, too, and that is no proof of absence.
		if _, err := r.Resolve(ctx, commit); err != nil {
			return nil, err
		}
		return nil, &fs.PathError{Op: "read", Path: name, Err: fs.ErrNotExist}
	}
	return objects[0].content, nil
}

// Files reads the entries under dir for which keep returns true into memory.
// A link is replaced by the file that it leads to. A kept link that leads to
// no file of the repository is an error, and so is a kept submodule.
func (r *Repo) Files(ctx context.Context, commit, dir string, keep func(Entry) bool) (fstest.MapFS, error) {
	entries, err := r.List(ctx, commit, dir)
	if err != nil {
		return nil, err
	}
	var names, requests []string
	for _, entry := range entries {
		switch {
		case !keep(entry):
			continue
		case entry.IsSubmodule():
			return nil, fmt.Errorf("%s is a submodule, whose files are not in this repository", entry.Path)
		case entry.IsSymlink():
			requests = append(requests, commit+":"+path.Join(dir, entry.Path))
		default:
			requests = append(requests, entry.ID)
		}
		names = append(names, entry.Path)
	}
	objects, err := r.readObjects(ctx, requests)
	if err != nil {
		return nil, err
	}
	files := fstest.MapFS{}
	for i, name := range names {
		if objects[i].kind != "blob" {
			return nil, fmt.Errorf("%s is a link to something other than a file of this repository", name)
		}
		files[name] = &fstest.MapFile{Data: objects[i].content, Mode: 0o444}
	}
	return files, nil
}

type object struct {
	kind    string
	content []byte
}

// readObjects reads any number of objects with one run of git.
func (r *Repo) readObjects(ctx context.Context, names []string) ([]object, error) {
	var input strings.Builder
	for _, name := range names {
		if strings.ContainsAny(name, "\r\n") {
			return nil, fmt.Errorf("cannot read %q: its name holds a line break", name)
		}
		input.WriteString(name + "\n")
	}
	out, err := r.RunWithInput(ctx, strings.NewReader(input.String()), "cat-file", "--batch=%(objecttype) %(objectsize)", "--follow-symlinks")
	if err != nil {
		return nil, err
	}
	objects := make([]object, len(names))
	for i, name := range names {
		header, rest, _ := bytes.Cut(out, []byte("\n"))
		if string(header) == name+" missing" {
			out = rest
			continue
		}
		kind, length, _ := strings.Cut(string(header), " ")
		size, err := strconv.Atoi(length)
		if err != nil || size < 0 || size >= len(rest) {
			return nil, fmt.Errorf("git cat-file: unexpected answer %q for %q", header, name)
		}
		objects[i], out = object{kind: kind, content: rest[:size:size]}, rest[size+1:]
	}
	return objects, nil
}
