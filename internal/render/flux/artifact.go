package flux

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"
	"sigs.k8s.io/yaml"

	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
	"github.com/remit/remit/internal/render/tree"
)

const (
	maxArtifactFiles = 200_000
	globCharacters   = "*?[]"
)

// copying is one copy of an ArtifactGenerator.
type copying struct {
	From     string   `json:"from"`
	To       string   `json:"to"`
	Exclude  []string `json:"exclude"`
	Strategy string   `json:"strategy"`
	// Source is what the alias in From stands for. The name keeps a manifest from setting it.
	Source *artifact `json:"resolved source"`
}

// splitAlias takes "@alias/path" apart.
func splitAlias(text string) (alias, rest string) {
	alias, rest, _ = strings.Cut(strings.TrimPrefix(text, "@"), "/")
	return alias, rest
}

// fixedPart gives the folder in which a pattern's first wildcard applies, or the path if it has none.
func fixedPart(pattern string) string {
	if i := strings.IndexAny(pattern, globCharacters); i >= 0 {
		pattern = pattern[:strings.LastIndexByte(pattern[:i], '/')+1]
	}
	return path.Join(".", pattern)
}

// assembly is an artifact being put together.
type assembly struct {
	files map[string]tree.Content
	dirs  map[string]bool
}

func assemble(repository tree.FS, copies []copying) (tree.FS, error) {
	a := assembly{map[string]tree.Content{}, map[string]bool{".": true}}
	for _, op := range copies {
		from, err := op.Source.open(repository)
		if err == nil {
			err = a.copy(from, op)
		}
		if err != nil {
			return nil, fmt.Errorf("copy %s to %s: %w", op.From, op.To, err)
		}
	}
	return tree.NewVirtual(a.files), nil
}

// copy follows cp, as source-watcher does, except that "dir/**" copies what is in dir.
func (a assembly) copy(from tree.FS, op copying) error {
	_, pattern := splitAlias(op.From)
	_, to := splitAlias(op.To)
	to = path.Clean(to)
	if !strings.ContainsAny(pattern, globCharacters) {
		name, kind, err := tree.Resolve(from, pattern)
		if err != nil {
			return err
		}
		if kind == tree.Dir || strings.HasSuffix(op.To, "/") || a.dirs[to] {
			to = path.Join(to, path.Base(pattern))
		}
		return a.copyPath(from, op, name, to)
	}
	matches, err := tree.Glob(from, pattern)
	if err == nil && len(matches) == 0 {
		err = fs.ErrNotExist
	}
	for i := 0; err == nil && i < len(matches); i++ {
		name := matches[i]
		if dir, ok := strings.CutSuffix(pattern, "/**"); ok {
			name = strings.TrimPrefix(name, dir+"/")
		}
		err = a.copyPath(from, op, matches[i], path.Join(to, name))
	}
	return err
}

func (a assembly) copyPath(from tree.FS, op copying, name, to string) error {
	switch kind, err := from.Lstat(name); {
	case err != nil || op.excludes(name):
		return err
	case kind == tree.Missing:
		return fs.ErrNotExist
	case kind != tree.Dir:
		if _, exists := a.files[to]; exists && op.Strategy == "Merge" {
			return a.merge(from, name, to)
		}
		return a.put(to, tree.Content{From: from, Path: name})
	}
	return tree.Walk(from, name, func(inner string, kind tree.Kind) error {
		switch {
		case op.excludes(inner):
			return fs.SkipDir
		case kind == tree.Dir:
			return nil
		}
		return a.put(path.Join(to, tree.Rel(inner, name)), tree.Content{From: from, Path: inner})
	})
}

func (op copying) excludes(name string) bool {
	_, pattern := splitAlias(op.From)
	inner := name
	if base := fixedPart(pattern); tree.Under(name, base) {
		inner = tree.Rel(name, base)
	}
	return slices.ContainsFunc(op.Exclude, func(exclude string) bool {
		return doublestar.MatchUnvalidated(exclude, name) || inner != "." && doublestar.MatchUnvalidated(exclude, inner) ||
			!strings.Contains(exclude, "/") && doublestar.MatchUnvalidated(exclude, path.Base(name))
	})
}

func (a assembly) put(name string, content tree.Content) error {
	switch {
	case !fs.ValidPath(name):
		return fmt.Errorf("%s leads out of the artifact", name)
	case a.dirs[name]:
		return fmt.Errorf("%s is a folder of the artifact already", name)
	case len(a.files) >= maxArtifactFiles:
		return fmt.Errorf("the artifact has more than %d files", maxArtifactFiles)
	}
	for dir := path.Dir(name); !a.dirs[dir]; dir = path.Dir(dir) {
		if _, isFile := a.files[dir]; isFile {
			return fmt.Errorf("%s is a file of the artifact already", dir)
		}
		a.dirs[dir] = true
	}
	a.files[name] = content
	return nil
}

// merge lays a YAML file on the one that the artifact has, as Helm merges values.
func (a assembly) merge(from tree.FS, name, to string) error {
	below, err := helm.ReadValues(tree.NewVirtual(map[string]tree.Content{to: a.files[to]}), to)
	if err != nil {
		return err
	}
	above, err := helm.ReadValues(from, name)
	if err != nil {
		return err
	}
	data, err := yaml.Marshal(nested.Merge(below.Data, above.Data))
	a.files[to] = tree.Content{From: from, Path: name, Data: data}
	return err
}
