package signedpair

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/json"
	"fmt"
	"io"
	"path"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
)

// CheckReplaces refuses a pair that has no rule for a gate that has some in the
// release before it, unless its policy lists that gate under emptyGates.
// It calls earlier only if such a gate is empty.
func (p Pair) CheckReplaces(earlier func() (api.Archives, error)) error {
	for _, bundle := range []*bundles.Bundle{p.Cluster, p.Forge} {
		if len(bundle.Rules()) > 0 || bundle.Settings().MeantEmpty {
			continue
		}
		archives, err := earlier()
		if err != nil {
			return err
		}
		gate, archive := bundle.Info().Gate, archives.Cluster
		if gate == bundles.GateForge {
			archive = archives.Forge
		}
		if count := countRules(archive, gate); count > 0 {
			return diag.WithHint(&EmptiedError{Gate: gate, Rules: count}, fmt.Sprintf("if that is meant, add \"emptyGates: [%s]\" to remit.yaml", gate))
		}
	}
	return nil
}

// EmptiedError is the refusal of a release that takes away all of a gate's rules.
type EmptiedError struct {
	Gate bundles.Gate
	// Rules is how many the earlier release has.
	Rules int
}

func (e *EmptiedError) Error() string {
	return fmt.Sprintf("the release is held: it has no %s rule, where the one that it would replace has %d", e.Gate, e.Rules)
}

// countRules does not verify the archive, since the key that signed it may have
// been retired, and the count can only hold a release back. A damaged archive counts as none.
func countRules(archive []byte, gate bundles.Gate) int {
	const maxUnpackedBytes = 4 * bundles.MaxArchiveBytes
	unzipped, err := gzip.NewReader(bytes.NewReader(archive))
	if err != nil {
		return 0
	}
	for entries := tar.NewReader(io.LimitReader(unzipped, maxUnpackedBytes)); ; {
		header, err := entries.Next()
		if err != nil {
			return 0
		}
		if path.Join("/", header.Name) == "/remit/"+string(gate)+"_config/data.json" {
			var config struct{ Rules []struct{} }
			_ = json.NewDecoder(entries).Decode(&config) // What does not decode has no rules.
			return len(config.Rules)
		}
	}
}
