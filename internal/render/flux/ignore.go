package flux

import (
	"bytes"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/fluxcd/pkg/sourceignore"
	"github.com/fluxcd/pkg/sourceignore/gitignore"

	"github.com/remit/remit/internal/render/tree"
)

// Ignorer is a tree without the files that source-controller leaves out of its
// artifact. Folders stay, since a later rule can bring back a file beneath one.
type Ignorer struct {
	filtered
	extra []gitignore.Pattern

	mu    sync.Mutex
	rules map[string][]gitignore.Pattern // By folder, with those of the folders above.
}

// NewIgnorer applies the tree's .sourceignore files, and then the given rules.
func NewIgnorer(fsys tree.FS, extra string) *Ignorer {
	i := &Ignorer{extra: sourceignore.ReadPatterns(strings.NewReader(extra), nil), rules: map[string][]gitignore.Pattern{}}
	i.filtered = filtered{fsys, i.Ignores}
	return i
}

// Ignores reports whether a file is left out.
func (i *Ignorer) Ignores(name string) bool {
	i.mu.Lock()
	defer i.mu.Unlock()
	return sourceignore.NewMatcher(slices.Concat(i.rulesIn(path.Dir(name)), i.extra)).Match(strings.Split(name, "/"), false)
}

func (i *Ignorer) rulesIn(dir string) []gitignore.Pattern {
	rules, known := i.rules[dir]
	if known {
		return rules
	}
	var domain []string
	if dir != "." {
		rules, domain = i.rulesIn(path.Dir(dir)), strings.Split(dir, "/")
	}
	// Without the file nothing is left out, so more is judged and not less.
	if data, err := tree.Read(i.FS, path.Join(dir, sourceignore.IgnoreFile)); err == nil {
		rules = slices.Concat(rules, sourceignore.ReadPatterns(bytes.NewReader(data), domain))
	}
	i.rules[dir] = rules
	return rules
}
