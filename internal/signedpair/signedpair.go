// Package signedpair handles a release's two bundles as one thing: signed
// together, and accepted only together.
package signedpair

import (
	"fmt"
	"io"
	"os"
	"path/filepath"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/atomicfile"
	"github.com/remit/remit/internal/diag"
)

// Pair is a release's content.
type Pair struct {
	Cluster, Forge *bundles.Bundle
}

// Of returns a policy's two bundles.
func Of(policy *bundles.Policy) Pair {
	return Pair{Cluster: policy.Bundle(bundles.GateCluster), Forge: policy.Bundle(bundles.GateForge)}
}

// Open verifies both archives, and that they were signed as one release. An empty channel accepts any.
func Open(archives api.Archives, trust *bundles.Trust, channel string) (Pair, error) {
	cluster, err := bundles.Open(archives.Cluster, bundles.Expect{Trust: trust, Gate: bundles.GateCluster, Channel: channel})
	if err != nil {
		return Pair{}, fmt.Errorf("cluster.tar.gz: %w", err)
	}
	forge, err := bundles.Open(archives.Forge, bundles.Expect{Trust: trust, Gate: bundles.GateForge, Channel: channel})
	if err != nil {
		return Pair{}, fmt.Errorf("forge.tar.gz: %w", err)
	}
	if how := difference(cluster.Info(), forge.Info()); how != "" {
		err := fmt.Errorf("the bundles are from different releases: %s", how)
		return Pair{}, diag.WithHint(err, "take both from one run of remit build")
	}
	return Pair{Cluster: cluster, Forge: forge}, nil
}

// difference says what shows that two bundles were not signed as one release. It is empty if they were.
func difference(cluster, forge bundles.Info) string {
	switch {
	case cluster.Channel != forge.Channel || cluster.Sequence != forge.Sequence:
		return fmt.Sprintf("cluster is %s/%d, forge is %s/%d", cluster.Channel, cluster.Sequence, forge.Channel, forge.Sequence)
	case cluster.Commit != forge.Commit:
		return fmt.Sprintf("cluster has the commit %q, forge has %q", cluster.Commit, forge.Commit)
	case cluster.KeyID != forge.KeyID:
		return fmt.Sprintf("cluster is signed by the key %s, forge by %s", cluster.KeyID, forge.KeyID)
	}
	return ""
}

// OpenRelease is [Open] for archives that are said to be one particular release.
func OpenRelease(archives api.Archives, trust *bundles.Trust, id api.ReleaseID) (Pair, error) {
	pair, err := Open(archives, trust, id.Channel)
	if err != nil {
		return Pair{}, fmt.Errorf("release %s: %w", id, err)
	}
	if signed := pair.Cluster.Info().Sequence; signed != id.Sequence {
		err := fmt.Errorf("release %s holds bundles that were signed with sequence %d", id, signed)
		return Pair{}, diag.WithHint(err, "do not use them; the server or its database was altered")
	}
	return pair, nil
}

// Sign signs both bundles.
func (p Pair) Sign(key *bundles.SigningKey, release bundles.Release) (api.Archives, error) {
	cluster, err := p.Cluster.Sign(key, release)
	if err != nil {
		return api.Archives{}, err
	}
	forge, err := p.Forge.Sign(key, release)
	return api.Archives{Cluster: cluster, Forge: forge}, err
}

// Revisions identifies the content.
func (p Pair) Revisions() api.Revisions {
	return api.Revisions{Cluster: p.Cluster.Info().Revision, Forge: p.Forge.Info().Revision}
}

// Lint runs the lint again on what the bundles hold.
func (p Pair) Lint() []diag.Problem {
	return diag.Sort(append(p.Cluster.Lint(), p.Forge.Lint()...))
}

// ReadDir reads the two archives that remit build wrote to dir.
func ReadDir(dir string) (api.Archives, error) {
	const hint = "name the folder that remit build --out wrote"
	cluster, err := ReadArchive(filepath.Join(dir, "cluster.tar.gz"))
	if err != nil {
		return api.Archives{}, diag.WithHint(err, hint)
	}
	forge, err := ReadArchive(filepath.Join(dir, "forge.tar.gz"))
	return api.Archives{Cluster: cluster, Forge: forge}, diag.WithHint(err, hint)
}

// WriteDir writes both archives for [ReadDir]. A failure leaves the folder's earlier release whole.
func WriteDir(dir string, archives api.Archives) error {
	if err := os.MkdirAll(dir, 0o777); err != nil {
		return err
	}
	return atomicfile.WriteAll(dir, map[string][]byte{"cluster.tar.gz": archives.Cluster, "forge.tar.gz": archives.Forge}, 0o644)
}

// ReadArchive reads enough of a file for [bundles.Open] to accept it or to find it too large.
func ReadArchive(path string) ([]byte, error) {
	f, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, bundles.MaxArchiveBytes+1))
}
