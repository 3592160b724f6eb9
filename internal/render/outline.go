package render

import (
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/tree"
)

// Roots gives, for each cluster, the folders that rendering started from, as remit.yaml would name them.
// A cluster that is only some unit's destination has none. It also reports whether the repository has any unit.
func (r *Result) Roots() (roots map[string][]string, hasUnits bool) {
	roots = map[string][]string{}
	withObjects := map[string]bool{}
	for _, cluster := range r.Clusters {
		for _, root := range cluster.Roots {
			for _, name := range root.Inputs {
				withObjects[name] = withObjects[name] || root.Definition != nil
			}
		}
		for _, o := range cluster.Objects {
			withObjects[o.File] = true
		}
		hasUnits = hasUnits || slices.ContainsFunc(cluster.Roots, func(root *Root) bool { return root.Definition != nil })
		if cluster.Name != "" && !IsSpare(cluster.Name) {
			roots[cluster.Name] = nil
		}
	}
	for _, e := range r.entries {
		holdsObjects := e.kind != plainFiles || slices.ContainsFunc(e.files, func(name string) bool { return withObjects[name] })
		if !IsSpare(e.cluster) && holdsObjects && tree.Under(e.dir, r.top) {
			roots[e.cluster] = append(roots[e.cluster], tree.Rel(e.dir, r.top))
		}
	}
	return roots, hasUnits
}

// maxPackedDepth is how far below the top an artifact's folder is looked for.
const maxPackedDepth = 2

// lookalikes gives the unlisted sources that seem to be this repository under another URL, each with
// the folder that it would hold. Such a source has the repository's name, or is the one that Flux
// was bootstrapped with, and every path that units want from it exists here. It is only a suggestion.
func (r *renderer) lookalikes(gaps []Gap, name string) map[string]string {
	wanted := map[string][]string{}
	named := map[string]bool{}
	for _, gap := range gaps {
		if gap.Fetch.Setting == remote.SourcesSetting && !gap.StandIn {
			segments := strings.Split(remote.RepositoryID(gap.Source), "/")
			named[gap.Source] = named[gap.Source] || slices.Contains(segments[1:], strings.ToLower(name)) || gap.Unit.Name == flux.Bootstrap
			wanted[gap.Source] = append(wanted[gap.Source], gap.Fetch.Path)
		}
	}
	found, fsys := map[string]string{}, tree.Sub(r.env.Tree, r.env.Top)
	for url, paths := range wanted {
		if paths = slices.DeleteFunc(paths, func(p string) bool { return path.Join(".", p) == "." }); len(paths) == 0 || !named[url] {
			continue
		}
		folders := []string{"."}
		for depth := 1; strings.HasPrefix(url, "oci://") && depth <= maxPackedDepth; depth++ {
			below, _ := tree.Glob(fsys, strings.Repeat("*/", depth)) // A folder that cannot be listed is no candidate.
			folders = append(folders, below...)
		}
		folders = slices.DeleteFunc(folders, func(dir string) bool {
			return slices.ContainsFunc(paths, func(p string) bool { return !tree.Is(fsys, path.Join(dir, p), tree.Dir) })
		})
		// Among several folders the one that ends the URL is meant, and otherwise nothing says which.
		if i := slices.IndexFunc(folders, func(dir string) bool { return dir == "." || path.Base(dir) == path.Base(url) }); i >= 0 {
			found[url] = folders[i]
		} else if len(folders) == 1 {
			found[url] = folders[0]
		}
	}
	return found
}

// name gives what the repository is called: the end of its first remote's URL, or else its folder's name.
func (s *Source) name(remotes []string) string {
	for _, url := range remotes {
		if id := remote.RepositoryID(url); id != "" {
			return path.Base(id)
		}
	}
	return filepath.Base(s.dir)
}
