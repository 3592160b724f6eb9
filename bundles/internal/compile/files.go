package compile

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/remit/remit/bundles/internal/config"
	"github.com/remit/remit/bundles/internal/spec"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/yamldoc"
)

const (
	libFolder = "lib"

	maxFileBytes   = 4 << 20
	maxSourceBytes = 256 << 20
	maxFiles       = 20000
	// maxDepth also ends a loop of symbolic links.
	maxDepth = 16
)

var folders = []string{spec.Cluster, spec.Forge, libFolder}

func (b *build) readFiles(fsys fs.FS) {
	top, err := fs.ReadDir(fsys, ".")
	if err != nil {
		b.refuseFile(".", err)
		return
	}
	has := func(name string) bool {
		return slices.ContainsFunc(top, func(e fs.DirEntry) bool { return e.Name() == name })
	}
	if !has(config.Name) && !slices.ContainsFunc(folders, has) {
		b.refuse(diag.Position{File: "."}, diag.CheckCompile, "name the folder that holds them, or start one with remit init",
			"this is not a policy directory: it has no remit.yaml, cluster/, forge/ or lib/")
		return
	}
	if has(config.Name) && b.readFile(fsys, config.Name) {
		var problems []diag.Problem
		b.config, problems = config.Parse(b.files[config.Name])
		b.add(problems...)
	}
	w := walker{build: b, fsys: fsys, used: map[int]bool{}}
	for _, entry := range top {
		if slices.Contains(folders, entry.Name()) || isDataName(entry.Name()) {
			w.walk(entry.Name(), 0)
		} else {
			b.checkStray(fsys, entry)
		}
	}
	w.readFound()
	for i, pattern := range b.config.Exclude {
		if !w.used[i] && !namesFile(fsys, pattern) {
			p := b.config.Problem(config.Fault{Path: []string{"exclude", strconv.Itoa(i)}, Message: fmt.Sprintf("%s excludes no file", pattern),
				Hint: "write it from the top of the policy directory, as in cluster/legacy/**"})
			p.Level = diag.Warning
			b.add(p)
		}
	}
}

// namesFile reports whether a pattern matches something outside the rules' folders, where suites may lie.
func namesFile(fsys fs.FS, pattern string) bool {
	found, _ := doublestar.Glob(fsys, path.Clean(pattern), doublestar.WithNoFollow())
	return slices.ContainsFunc(found, func(name string) bool {
		top, _, _ := strings.Cut(name, "/")
		return !slices.Contains(folders, top)
	})
}

// checkStray speaks up about policy that lies where nothing reads it.
func (b *build) checkStray(fsys fs.FS, entry fs.DirEntry) {
	name := entry.Name()
	at := diag.Position{File: name}
	switch {
	case name == "remit.yml":
		b.refuse(at, diag.CheckCompile, "rename it to remit.yaml", "remit.yml is not read")
	case path.Ext(name) == ".rego":
		b.warn(at, diag.CheckMetadata, "move it under cluster/NAME/, forge/NAME/ or lib/", "this file is not read")
	case entry.IsDir() && diag.Suggest(name, folders) != "":
		direct, _ := fs.Glob(fsys, name+"/*.rego")
		nested, _ := fs.Glob(fsys, name+"/*/*.rego")
		if len(direct)+len(nested) > 0 {
			b.refuse(at, diag.CheckCompile, diag.Choices(name, folders), "the Rego in this folder is not read")
		}
	}
}

type walker struct {
	*build
	fsys    fs.FS
	used    map[int]bool // Exclude patterns that matched.
	visited int
	// found are the files to read, and bytes is their size.
	found []string
	bytes int64
}

// readFound reads none of the files if they are too large together.
func (w *walker) readFound() {
	if w.bytes > maxSourceBytes {
		w.refuse(diag.Position{File: "."}, diag.CheckCompile, "move what is not policy elsewhere, or list it under exclude in remit.yaml",
			"the policy has over %d MiB of Rego, YAML and JSON", maxSourceBytes>>20)
		w.config = &config.File{} // Every rule that it names would be reported as unknown.
		return
	}
	for _, name := range w.found {
		w.readFile(w.fsys, name)
	}
}

// walk follows symbolic links, which is how a mounted ConfigMap holds its files.
func (w *walker) walk(name string, depth int) {
	if w.visited++; w.visited > maxFiles {
		if w.visited == maxFiles+1 {
			w.refuse(diag.Position{File: name}, diag.CheckCompile, "move what is not policy elsewhere", "the policy has more than %d files", maxFiles)
		}
		return
	}
	info, err := fs.Stat(w.fsys, name)
	switch {
	case err != nil && w.config.Excludes(name) < 0:
		w.refuseFile(name, err)
	case err == nil && info.IsDir():
		w.walkFolder(name, depth)
	case !isRego(name) && !isDataName(name) && (!isYAML(name) || strings.HasPrefix(name, libFolder+"/")):
	case w.config.Excludes(name) >= 0:
		w.used[w.config.Excludes(name)] = true
		w.excluded = append(w.excluded, name)
	case !info.Mode().IsRegular():
		w.refuseFile(name, errors.New("not a regular file"))
	default:
		// A file that is too large by itself gets its own error.
		w.found, w.bytes = append(w.found, name), w.bytes+min(info.Size(), maxFileBytes)
	}
}

func (w *walker) walkFolder(name string, depth int) {
	entries, err := fs.ReadDir(w.fsys, name)
	if depth >= maxDepth {
		err = fmt.Errorf("folders are nested more than %d deep", maxDepth)
	}
	if err != nil {
		w.refuseFile(name, err)
		return
	}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			w.walk(path.Join(name, entry.Name()), depth+1)
		}
	}
}

func isRego(name string) bool { return strings.EqualFold(path.Ext(name), ".rego") }

func isYAML(name string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(path.Ext(name)))
}

func (b *build) readFile(fsys fs.FS, name string) bool {
	text, err := readText(fsys, name)
	if err != nil {
		b.refuseFile(name, err)
		return false
	}
	b.files[name] = text
	return true
}

func readText(fsys fs.FS, name string) ([]byte, error) {
	f, err := fsys.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { _ = f.Close() }()
	raw, err := io.ReadAll(io.LimitReader(f, maxFileBytes+1))
	if err != nil {
		return nil, err
	}
	if len(raw) > maxFileBytes {
		return nil, diag.WithHint(fmt.Errorf("larger than %d MiB", maxFileBytes>>20), "split it, or list it under exclude in remit.yaml")
	}
	return yamldoc.Text(raw)
}

func (b *build) refuseFile(name string, err error) {
	hint := diag.Hint(err)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		err = pathErr.Err
	}
	b.refuse(diag.Position{File: name}, diag.CheckCompile, hint, "cannot be read: %v", err)
}
