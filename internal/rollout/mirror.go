package rollout

import (
	"context"
	"fmt"
	"path/filepath"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signedpair"
)

// Mirror copies a release to where a static file server with the root dir
// must have it, and reports whether it was new there. It never goes back.
func Mirror(ctx context.Context, client *api.Client, trust *bundles.Trust, id api.ReleaseID, dir string) (bool, error) {
	// The name came from the server, and is about to be a path.
	if err := bundles.CheckChannel(id.Channel); err != nil {
		return false, err
	}
	folder := filepath.Join(dir, "bundles", id.Channel)
	switch held := heldSequence(folder, trust, id.Channel); {
	case held == id.Sequence:
		return false, nil
	case held > id.Sequence:
		err := fmt.Errorf("%w: the server offers %s, and the mirror has sequence %d", bundles.ErrOlder, id, held)
		return false, diag.WithHint(err, "if the server was restored from a backup, publish or promote the release again")
	}
	archives, err := client.Archives(ctx, id)
	if err != nil {
		return false, err
	}
	if _, err := signedpair.OpenRelease(archives, trust, id); err != nil {
		return false, err
	}
	return true, signedpair.WriteDir(folder, archives)
}

// heldSequence is zero for a copy that is absent, damaged or no longer trusted.
func heldSequence(folder string, trust *bundles.Trust, channel string) uint64 {
	archives, err := signedpair.ReadDir(folder)
	if err != nil {
		return 0
	}
	pair, err := signedpair.Open(archives, trust, channel)
	if err != nil {
		return 0
	}
	return pair.Cluster.Info().Sequence
}
