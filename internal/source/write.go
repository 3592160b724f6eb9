package source

import (
	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/signedpair"
)

// WriteRelease signs both bundles into a folder that a [Source] can read.
// A failure leaves the folder's earlier release whole.
func WriteRelease(dir string, policy *bundles.Policy, key *bundles.SigningKey, release bundles.Release) error {
	signed, err := signedpair.Of(policy).Sign(key, release)
	if err != nil {
		return err
	}
	return signedpair.WriteDir(dir, signed)
}
