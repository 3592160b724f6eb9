package release

import (
	"context"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/store"
)

// heldReleases is how many opened releases stay in memory.
const heldReleases = 16

// Archive opens stored releases, so that their rules can be listed and run. It is safe for concurrent use.
type Archive struct {
	db     *store.Store
	keys   *Keys
	opened *lru.Cache[api.Revisions, signedpair.Pair]
}

// NewArchive returns an archive that opens only what the keys vouch for.
func NewArchive(db *store.Store, keys *Keys) *Archive {
	opened, _ := lru.New[api.Revisions, signedpair.Pair](heldReleases) // It fails for a size below 1.
	return &Archive{db: db, keys: keys, opened: opened}
}

// Open returns a release's content. The bundles' Info may be that of another release with the same content.
func (a *Archive) Open(ctx context.Context, release api.Release) (signedpair.Pair, error) {
	trust := a.keys.loaded.Load().trust
	// The key that vouched for cached content may have been removed since.
	if pair, ok := a.opened.Get(release.Revisions); ok && trust.Has(pair.Cluster.Info().KeyID) {
		return pair, nil
	}
	archives, err := a.db.Archives(ctx, release.ReleaseID)
	if err != nil {
		return signedpair.Pair{}, err
	}
	pair, err := signedpair.OpenRelease(archives, trust, release.ReleaseID)
	if err == nil {
		a.opened.Add(release.Revisions, pair)
	}
	return pair, err
}
