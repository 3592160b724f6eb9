package bundles

// Info says what a bundle is. A bundle that was never signed has only Gate,
// Revision and Format.
type Info struct {
	Gate Gate `json:"gate"`
	// Revision is a digest of the content: the same source gives the same revision.
	Revision string `json:"revision"`
	// Commit is the policy repository's commit, if it was built from one.
	Commit  string `json:"commit,omitempty"`
	Channel string `json:"channel,omitempty"`
	// KeyID names the key that signed it.
	KeyID string `json:"keyId,omitempty"`
	// Format is the version of the bundle's layout.
	Format int `json:"format"`
	// Sequence orders the releases of a channel. It only grows.
	Sequence uint64 `json:"sequence,omitempty"`
}
