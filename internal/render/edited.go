package render

import (
	"path"
	"path/filepath"
	"slices"

	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/remit/remit/internal/manifests"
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

// BrokenInputs names each file that a root read before it failed to build, or may be meant to read, and gives that root.
func (r *Result) BrokenInputs() map[string]string {
	inputs := map[string]string{}
	for _, u := range slices.Backward(r.Unknown) {
		if u.Failure != nil && u.Root != nil {
			for _, name := range u.Inputs {
				inputs[name] = u.Root.Path
			}
			if u.stoppedAtKustomization() {
				r.addSharedFiles(inputs, u.Root.Path)
			}
		}
	}
	return inputs
}

// stoppedAtKustomization reports whether a root failed in its kustomization before it read anything outside
// that folder. It may be an overlay whose bases are not known.
func (u *Unknown) stoppedAtKustomization() bool {
	dir := path.Dir(u.File)
	readsOutside := slices.ContainsFunc(u.Inputs, func(name string) bool { return !tree.Under(name, dir) && manifests.HasExtension(name) })
	return slices.Contains(konfig.RecognizedKustomizationFileNames(), path.Base(u.File)) && !readsOutside
}

// addSharedFiles gives the broken root each file that another root takes from outside its own folder.
func (r *Result) addSharedFiles(inputs map[string]string, broken string) {
	for _, cluster := range r.Clusters {
		for _, root := range cluster.Roots {
			for _, name := range root.Inputs {
				if !tree.Under(name, root.Path) {
					inputs[name] = broken
				}
			}
		}
	}
}

// Problems words the gaps and failures without their lines, so that an edit which only moves one changes nothing.
func (r *Result) Problems() (problems []string) {
	for _, u := range r.Unknown {
		problems = append(problems, u.File+": "+u.What)
	}
	return problems
}
