// Package attribute finds out why a denial came about, and what ended it.
//
// It renders the repository at earlier commits and runs the release that the
// cluster enforced on them. It contacts only what the routing file names: a URL
// that an agent reports is matched against that list and otherwise ignored. A
// commit is blamed only if the violation is in it and not in its parent.
package attribute

import (
	"context"
	"fmt"
	"net/url"
	"path/filepath"
	"sync"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/forge/connect"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
)

// Finder knows the repositories and releases that a search may draw on. It is safe for concurrent use.
type Finder struct {
	config   *routing.Config
	db       *store.Store
	releases *release.Archive
	dir      string
	byID     map[string]*repository // Under its own id and those of its aliases.
}

// repository is one that the routing file names.
type repository struct {
	id    string
	place forge.Config
	host  routing.Forge
	gate  *routing.Gate
	urls  []string
	// fetching keeps two searches from writing to the mirror at once.
	fetching sync.Mutex
}

// New returns a finder that keeps its mirrors in dir. It fails if a forge's token cannot be read.
func New(config *routing.Config, db *store.Store, releases *release.Archive, dir string) (*Finder, error) {
	f := &Finder{config: config, db: db, releases: releases, dir: dir, byID: map[string]*repository{}}
	for _, host := range config.Forges {
		for _, listed := range host.Repositories {
			place, err := host.Locate(listed)
			if err != nil {
				return nil, err
			}
			r := &repository{id: remote.RepositoryID(place.CloneURL()), place: place, host: host, gate: listed.Gate, urls: append([]string{place.CloneURL()}, listed.Aliases...)}
			for _, address := range r.urls {
				f.byID[remote.RepositoryID(address)] = r
			}
			if err := config.CheckCredentials(host); err != nil {
				return nil, err
			}
		}
	}
	delete(f.byID, "")
	return f, nil
}

// Forge returns a client for a repository, named as in [api.Attribution], with the token as it is now.
func (f *Finder) Forge(id string) (forge.Client, error) {
	r := f.byID[id]
	if r == nil {
		return nil, fmt.Errorf("the routing file no longer names %s", id)
	}
	// Only a GitHub App makes a request to sign in, and only when its token is about to end.
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	config, err := f.config.SignIn(ctx, r.host, r.place)
	if err != nil {
		return nil, err
	}
	return connect.Open(config)
}

func (f *Finder) mirror(ctx context.Context, r *repository, client forge.Client) (*gitrepo.Repo, error) {
	r.fetching.Lock()
	defer r.fetching.Unlock()
	at := gitrepo.Remote{URL: r.place.CloneURL(), Token: client.Config().Token}
	mirror, err := gitrepo.Mirror(ctx, filepath.Join(f.dir, "mirrors", url.QueryEscape(r.id)), at)
	if err != nil {
		return nil, err
	}
	return mirror, mirror.Fetch(ctx)
}

// source is a known repository from which a unit, or one that applies it, takes manifests.
type source struct {
	api.UnitSource
	repository *repository
	unit       *api.Unit
}

// sources lists where to look for a unit's objects. A HelmRelease's parent goes first, because it holds the values.
func (f *Finder) sources(unit *api.Unit) (sources []source) {
	if unit == nil {
		return nil
	}
	for _, s := range unit.Sources {
		if r := f.byID[remote.RepositoryID(s.URL)]; r != nil && s.Attempted.Commit != "" {
			sources = append(sources, source{UnitSource: s, repository: r, unit: unit})
		}
	}
	if unit.Kind == api.KindHelmRelease {
		return append(f.sources(unit.Parent), sources...)
	}
	return append(sources, f.sources(unit.Parent)...)
}

// Lane names the repository in which the search for a unit's objects starts, or is empty.
func (f *Finder) Lane(unit *api.Unit) string {
	if sources := f.sources(unit); len(sources) > 0 {
		return sources[0].repository.id
	}
	return ""
}
