package render

import (
	"path/filepath"
	"slices"

	"github.com/remit/remit/internal/render/tree"
)

// Repository gives the top of the repository that [OnDisk] takes a folder to lie in, and whether git or the user named it.
func Repository(folder, top string) (dir string, certain bool, err error) {
	dir, _, err = locate(folder, top)
	return dir, err == nil && (top != "" || workTree(dir) != ""), err
}

// editedWithin gives those of the edited files on disk that lie in a repository, by their paths in it.
func editedWithin(top string, edited map[string][]byte) map[string][]byte {
	inside := map[string][]byte{}
	for file, content := range edited {
		if name, err := filepath.Rel(top, file); err == nil && filepath.IsLocal(name) {
			inside[filepath.ToSlash(name)] = content
		}
	}
	return inside
}

func (s Source) edited(files map[string][]byte) *Source {
	s.tree = tree.Edited(s.tree, files)
	return &s
}

// BrokenInputs names each file that a root read before it failed to build, and gives that root.
func (r *Result) BrokenInputs() map[string]string {
	inputs := map[string]string{}
	for _, u := range slices.Backward(r.Unknown) {
		if u.Failure != nil && u.Root != nil {
			for _, name := range u.Inputs {
				inputs[name] = u.Root.Path
			}
		}
	}
	return inputs
}

// Problems words the gaps and failures without their lines, so that an edit which only moves one changes nothing.
func (r *Result) Problems() (problems []string) {
	for _, u := range r.Unknown {
		problems = append(problems, u.File+": "+u.What)
	}
	return problems
}
