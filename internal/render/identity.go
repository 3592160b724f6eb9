package render

import (
	"maps"
	"path"
	"slices"
	"strings"
	"sync"

	"github.com/remit/remit/internal/render/argo"
	"github.com/remit/remit/internal/render/flux"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/tree"
)

// identity knows which git URLs mean this repository.
type identity struct {
	fsys tree.FS
	own  map[string]bool
	// named holds the URLs that were asked about and are this repository.
	named    map[string]bool
	mayGuess bool
	assumed  string
	// settle runs at the first question, since most folders raise none.
	settle func()
}

func (r *renderer) newIdentity(remotes func() []string) *identity {
	id := &identity{fsys: tree.Sub(r.env.Tree, r.env.Top), own: map[string]bool{}, named: map[string]bool{}}
	id.settle = sync.OnceFunc(func() {
		listed := r.Settings.Render.Repositories
		for _, url := range slices.Concat(listed, r.URLs, remotes()) {
			if key := remote.RepositoryID(url); key != "" {
				id.own[key] = true
			}
		}
		for _, url := range listed {
			id.own[urlKey(url)] = true
		}
		switch {
		case r.Proposed:
			maps.Copy(id.own, r.Previous.own)
		case len(listed) == 0:
			id.infer(r.files)
		}
	})
	return id
}

func urlKey(url string) string {
	if key := remote.RepositoryID(url); key != "" {
		return key
	}
	return url
}

// infer takes the source that Flux was bootstrapped with for this repository.
// Only if there is neither that nor a remote may a URL be guessed from its paths.
func (id *identity) infer(files *inventory) {
	var bootstrap []string
	id.mayGuess = len(id.own) == 0
	for _, o := range files.reconcilerObjects() {
		if url, ok := flux.BootstrapURL(o); ok {
			id.mayGuess = false
			if url != "" {
				bootstrap = append(bootstrap, urlKey(url))
			}
		}
	}
	if !slices.ContainsFunc(bootstrap, func(key string) bool { return id.own[key] }) {
		for _, key := range bootstrap {
			id.own[key] = true
		}
	}
}

func (id *identity) owns(url, wanted string) bool {
	id.settle()
	if id.mayGuess && path.Join(".", wanted) != "." {
		if _, kind, err := tree.Resolve(id.fsys, wanted); err == nil && kind != tree.Missing {
			id.own[urlKey(url)], id.mayGuess, id.assumed = true, false, remote.Display(url)
		}
	}
	if id.own[urlKey(url)] {
		id.named[remote.Display(url)] = true
	}
	return id.own[urlKey(url)]
}

// knows is like owns, but it guesses nothing and changes nothing, so several builds may ask at once.
func (id *identity) knows(url, _ string) bool {
	id.settle()
	return id.own[urlKey(url)]
}

// top gives the folder that the paths in units and in the policy start from. That
// is the source's own top, unless more of them exist from a folder on the way to
// the one being rendered, as for a GitOps repository kept inside another.
func (r *renderer) top(fsys tree.FS) string {
	var paths []string
	for _, cluster := range r.Settings.Clusters {
		paths = append(paths, cluster.Roots...)
	}
	for _, o := range r.files.reconcilerObjects() {
		paths = append(append(paths, flux.Paths(o)...), argo.Paths(o)...)
	}
	best, most := ".", 0
	parts := strings.Split(r.Within[0], "/")
	for depth := range len(parts) + 1 {
		dir, found := path.Join(".", path.Join(parts[:depth]...)), 0
		for _, p := range paths {
			if tree.Is(fsys, path.Join(dir, p), tree.Dir) {
				found++
			}
		}
		if found > most {
			best, most = dir, found
		}
	}
	return best
}
