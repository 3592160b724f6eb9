// Package releasetest makes keys and small signed releases for tests.
package releasetest

import (
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"testing/fstest"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
)

// RuleFile is where [Rule] belongs in a policy directory.
const RuleFile = "cluster/marker/rule.rego"

// Rule is a cluster rule that refuses every ConfigMap with the marker as its message.
func Rule(marker string) string {
	return fmt.Sprintf(`# METADATA
# title: Marks a release
# custom:
#   id: marker
#   kinds: [ConfigMap]
#   fix: Nothing to fix.
package remit.cluster.marker

violation contains {"msg": %q} if input.review.object.kind
`, marker)
}

// Marker returns the marker that a cluster bundle enforces, or "" for no bundle.
func Marker(t testing.TB, bundle *bundles.Bundle) string {
	t.Helper()
	if bundle == nil {
		return ""
	}
	object := bundles.Object{"apiVersion": "v1", "kind": "ConfigMap", "metadata": map[string]any{"name": "probe", "namespace": "shop"}}
	verdict := bundle.Review(t.Context(), bundles.Review{Object: object, RuleBudget: time.Minute})
	if len(verdict.Findings) != 1 {
		t.Errorf("the marker rule gave %+v", verdict)
		return ""
	}
	return verdict.Findings[0].Message
}

// Content compiles the policy that holds [Rule].
func Content(t testing.TB, marker string) signedpair.Pair {
	t.Helper()
	return Compile(t, fstest.MapFS{RuleFile: {Data: []byte(Rule(marker))}})
}

// Compile ends the test unless the files are a policy that passes the lint.
func Compile(t testing.TB, files fstest.MapFS) signedpair.Pair {
	t.Helper()
	policy, report := bundles.Compile(files)
	if policy == nil {
		t.Fatalf("the policy does not compile: %+v", report.Problems)
	}
	return signedpair.Of(policy)
}

// Key is a key pair, in memory and in files.
type Key struct {
	*bundles.SigningKey
	PrivatePEM, PublicPEM   []byte
	PrivateFile, PublicFile string
}

// NewKey makes a key pair.
func NewKey(t testing.TB) Key {
	t.Helper()
	dir := t.TempDir()
	key := Key{PrivateFile: filepath.Join(dir, "signing.key"), PublicFile: filepath.Join(dir, "signing.pub")}
	var err error
	key.PrivatePEM, key.PublicPEM, err = bundles.GenerateKey()
	Check(t, err)
	Check(t, os.WriteFile(key.PrivateFile, key.PrivatePEM, 0o600))
	Check(t, os.WriteFile(key.PublicFile, key.PublicPEM, 0o600))
	key.SigningKey, err = bundles.ParseSigningKey(key.PrivatePEM)
	Check(t, err)
	return key
}

// Release signs the policy with that marker.
func (k Key) Release(t testing.TB, marker, channel string, sequence uint64) api.Archives {
	t.Helper()
	archives, err := Content(t, marker).Sign(k.SigningKey, bundles.Release{Channel: channel, Sequence: sequence})
	Check(t, err)
	return archives
}

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
