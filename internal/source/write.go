package source

import (
	"os"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/signedpair"
)

// WriteRelease signs both bundles into a folder that a [Source] can read.
// A failure leaves the folder's earlier release whole.
func WriteRelease(dir string, policy *bundles.Policy, key *bundles.SigningKey, release bundles.Release) error {
	signed, err := signedpair.Of(policy).Sign(key, release)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	files := map[string][]byte{FileName(bundles.GateCluster): signed.Cluster, FileName(bundles.GateForge): signed.Forge}
	return atomicfile.WriteAll(dir, files, 0o644)
}
