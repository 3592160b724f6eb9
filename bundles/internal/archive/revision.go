package archive

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"slices"
)

// Format is the version of the bundle layout that this program writes, and the newest that it reads.
const Format = 1

// Revision is a digest of the contents. It does not depend on the order of
// Roots or RegoV0, nor on who signed the bundle, when, or for which channel.
func (c Contents) Revision() string {
	h := sha256.New()
	// Lengths keep one field from running into the next.
	put := func(kind string, value []byte) {
		_, _ = fmt.Fprintf(h, "%s %d\n%s", kind, len(value), value)
	}
	put("gate", []byte(c.Gate))
	for _, root := range slices.Sorted(slices.Values(c.Roots)) {
		put("root", []byte(root))
	}
	for _, name := range slices.Sorted(slices.Values(c.RegoV0)) {
		put("v0", []byte(name))
	}
	for _, name := range slices.Sorted(maps.Keys(c.Files)) {
		put("name", []byte(name))
		put("file", c.Files[name])
	}
	return hex.EncodeToString(h.Sum(nil)[:16])
}
