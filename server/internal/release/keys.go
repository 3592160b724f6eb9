package release

import (
	"sync/atomic"

	"github.com/remit/remit/bundles"
)

// Keys are the server's signing key, if it has one, and the keys that it accepts uploads from.
type Keys struct {
	signingFile string
	trustFiles  []string
	loaded      atomic.Pointer[keySet]
}

type keySet struct {
	signer *bundles.SigningKey // Nil on a server that holds only public keys.
	trust  *bundles.Trust      // Includes the signer.
	// retired is the signer before this one. It serves only to move its releases to the new key.
	retired *bundles.Trust
}

// LoadKeys reads the key files. Either argument may be empty.
func LoadKeys(signingFile string, trustFiles []string) (*Keys, error) {
	k := &Keys{signingFile: signingFile, trustFiles: trustFiles}
	return k, k.reload()
}

// reload changes nothing unless every file can be read.
func (k *Keys) reload() error {
	var set keySet
	var err error
	if len(k.trustFiles) > 0 {
		if set.trust, err = bundles.LoadTrust(k.trustFiles...); err != nil {
			return err
		}
	}
	if k.signingFile != "" {
		if set.signer, err = bundles.LoadSigningKey(k.signingFile); err != nil {
			return err
		}
		set.trust = set.trust.With(set.signer.Trust())
	}
	if before := k.loaded.Load(); before != nil && before.signer != nil {
		if set.retired = before.retired; before.signer.ID() != set.signer.ID() {
			set.retired = before.signer.Trust()
		}
	}
	k.loaded.Store(&set)
	return nil
}

// SignerID returns the id of the signing key, or "" if there is none.
func (k *Keys) SignerID() string {
	if signer := k.loaded.Load().signer; signer != nil {
		return signer.ID()
	}
	return ""
}
