package policytest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	maxFileBytes = 4 << 20
	maxEntries   = 200_000
)

// finder looks for suites. As for gator, a suite is any YAML file that says it is one.
type finder struct {
	fsys     fs.FS
	excluded func(file string) bool
	visited  int
	suites   []suite
}

// findSuites returns the suites in name order. What may be a suite, but cannot be read, is one with faults.
func findSuites(fsys fs.FS, excluded func(file string) bool) []suite {
	f := finder{fsys: fsys, excluded: excluded}
	f.walk(".", nil)
	return f.suites
}

// walk follows symbolic links, as the compiler does, but never back into a folder above.
func (f *finder) walk(name string, above []fs.FileInfo) {
	if f.visited++; f.visited > maxEntries || f.excluded(name) {
		if f.visited == maxEntries+1 {
			f.fail(name, fmt.Errorf("the search for suites stopped after %d files", maxEntries))
		}
		return
	}
	info, err := fs.Stat(f.fsys, name)
	if err != nil || !info.IsDir() {
		f.file(name)
		return
	}
	if slices.ContainsFunc(above, func(parent fs.FileInfo) bool { return os.SameFile(parent, info) }) {
		return
	}
	entries, err := fs.ReadDir(f.fsys, name)
	if err != nil {
		f.fail(name, err)
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			f.walk(path.Join(name, entry.Name()), append(above, info))
		}
	}
}

func (f *finder) file(name string) {
	base := strings.ToLower(path.Base(name))
	if ext := path.Ext(base); ext != ".yaml" && ext != ".yml" {
		return
	}
	named := strings.HasPrefix(base, "suite.")
	text, err := readFile(f.fsys, name)
	if err == nil {
		text, err = yamldoc.Text(text)
	}
	switch {
	case err != nil && named:
		f.fail(name, err)
	case err == nil && (named || bytes.Contains(text, []byte(suiteGroup))):
		f.suites = append(f.suites, parseSuites(name, text)...)
	}
}

func (f *finder) fail(name string, err error) {
	f.suites = append(f.suites, suite{at: diag.Position{File: name}, faults: []diag.Fault{fileFault(name, err)}})
}

func readFile(fsys fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(fsys, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("not a regular file")
	}
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	raw, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if len(raw) > maxFileBytes {
		return nil, fmt.Errorf("larger than %d MiB", maxFileBytes>>20)
	}
	return raw, err
}

func fileFault(name string, err error) diag.Fault {
	if errors.As(err, new(*yamldoc.Error)) {
		return yamldoc.FaultIn(name, err)
	}
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	return diag.Fault{Position: diag.Position{File: name}, Message: "cannot be read: " + err.Error()}
}
