package manifests

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

// MaxFileBytes bounds one file, and standard input.
const MaxFileBytes = 128 << 20

// StdinName is the file name of what came from standard input.
const StdinName = "<stdin>"

// Options adjusts [Read].
type Options struct {
	Stdin io.Reader // What the path "-" reads.
	// Exclude holds globs of what to leave out of a folder. Each is tried on
	// the base name, the path within the folder, and the path as printed.
	Exclude []string
	// Edited gives some files another content than the disk has. It is keyed by their absolute paths without links.
	Edited map[string][]byte
	// Outlines saves memory for a caller that takes each object through [Item.Reread], where that is set.
	Outlines bool
}

// Read reads files, folders and "-". In a folder it takes what [HasExtension]
// accepts, at any depth and in name order, except in .git. It follows symbolic
// links, and reads a file once however many paths lead to it.
func Read(paths []string, opts Options) Contents {
	r := reader{Options: opts, seen: map[string]bool{}}
	for _, pattern := range opts.Exclude {
		if !doublestar.ValidatePattern(pattern) {
			r.fail("", fmt.Errorf("%q is not a valid glob", pattern))
		}
	}
	for _, path := range paths {
		if path == "-" {
			r.stream(StdinName, opts.Stdin, false)
			continue
		}
		switch info, err := os.Stat(path); {
		case err != nil:
			r.fail(path, err)
		case info.IsDir():
			r.folder(path, "")
		default:
			r.file(path, false)
		}
	}
	return r.wait()
}

// HasExtension reports whether a file is named as YAML or JSON.
func HasExtension(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name)))
}

type reader struct {
	Options
	batch
	seen map[string]bool
}

func realPath(path string) string {
	if absolute, err := filepath.Abs(path); err == nil {
		path = absolute
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return path
}

func (r *reader) firstVisit(path string) bool {
	path = realPath(path)
	first := !r.seen[path]
	r.seen[path] = true
	return first
}

func (r *reader) folder(dir, within string) {
	if !r.firstVisit(dir) {
		return
	}
	entries, err := os.ReadDir(dir)
	if err != nil {
		r.fail(dir, err)
	}
	for _, entry := range entries {
		name := entry.Name()
		path, inner := filepath.Join(dir, name), filepath.Join(within, name)
		// macOS leaves a binary ._NAME beside each file on other file systems.
		if name == ".git" || (strings.HasPrefix(name, "._") && isAppleDouble(path)) || r.Excludes(name, inner, path) {
			continue
		}
		mode := entry.Type()
		if mode&fs.ModeSymlink != 0 {
			if info, err := os.Stat(path); err == nil {
				mode = info.Mode().Type()
			}
		}
		switch {
		case mode.IsDir():
			r.folder(path, inner)
		case HasExtension(name) && mode&^fs.ModeSymlink == 0: // A link that leads nowhere fails here.
			r.file(path, true)
		}
	}
}

func isAppleDouble(path string) bool {
	if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || info.Size() > 1<<20 {
		return false
	}
	raw, _ := os.ReadFile(path)
	return bytes.HasPrefix(raw, []byte{0, 5, 0x16, 7})
}

// Excludes reports whether a glob matches one of the names of a file or folder.
func (o Options) Excludes(names ...string) bool {
	for _, pattern := range o.Exclude {
		pattern = filepath.ToSlash(filepath.Clean(pattern))
		if slices.ContainsFunc(names, func(name string) bool { return doublestar.MatchUnvalidated(pattern, filepath.ToSlash(name)) }) {
			return true
		}
	}
	return false
}

func (r *reader) file(path string, inFolder bool) {
	if !r.firstVisit(path) {
		return
	}
	if len(r.Edited) > 0 && r.Edited[realPath(path)] != nil {
		r.stream(filepath.ToSlash(filepath.Clean(path)), bytes.NewReader(r.Edited[realPath(path)]), inFolder)
		return
	}
	f, err := os.Open(path)
	if err != nil {
		r.fail(path, err)
		return
	}
	defer f.Close()
	r.stream(filepath.ToSlash(filepath.Clean(path)), f, inFolder)
}

func (r *reader) stream(name string, from io.Reader, inFolder bool) {
	if from == nil {
		r.fail(name, errors.New("standard input cannot be read here"))
		return
	}
	raw, err := io.ReadAll(io.LimitReader(from, MaxFileBytes+1))
	if err == nil && len(raw) > MaxFileBytes {
		err = diag.WithHint(fmt.Errorf("larger than %d MiB", MaxFileBytes>>20), "split it into several files")
	}
	if err != nil {
		r.fail(name, err)
		return
	}
	r.parse(source{file: name, optional: inFolder && isOtherJSON(name, raw), outlines: r.Outlines}, raw)
}

// isOtherJSON recognises the settings of editors and compilers, whose JSON has comments.
func isOtherJSON(name string, raw []byte) bool {
	if !strings.EqualFold(filepath.Ext(name), ".json") {
		return false
	}
	text, err := yamldoc.Text(raw)
	return err == nil && !mentionsType(text) && !bytes.Contains(text, []byte(`"kind"`)) &&
		(bytes.Contains(text, []byte("//")) || bytes.Contains(text, []byte("/*")))
}
