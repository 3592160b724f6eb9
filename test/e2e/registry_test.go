//go:build e2e

package e2e

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/internal/releasetest"
	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/remotetest"
)

// opaRegistryConfig is that of docs/registry.md, with a shorter period.
const opaRegistryConfig = `
services:
  registry:
    url: %[1]s
    type: oci
    credentials:
      bearer: {scheme: Basic, token: %[3]q}
keys:
  remit: {algorithm: ES256}
persistence_directory: %[4]s
bundles:
  cluster:
    service: registry
    resource: %[2]s/acme/policy:stable-cluster
    signing: {keyid: remit, scope: cluster}
    polling: {min_delay_seconds: 1, max_delay_seconds: 1}
  forge:
    service: registry
    resource: %[2]s/acme/policy:stable-forge
    signing: {keyid: remit, scope: forge}
    polling: {min_delay_seconds: 1, max_delay_seconds: 1}
`

func TestStockOPAAndRemitPullFromARegistry(t *testing.T) {
	harness.RemitBinary(t)
	site, repo := remotetest.Start(t, true), harness.NewRepo(t)
	remit := func(args ...string) harness.Command {
		return harness.Remit(t, args...).With("REMIT_CREDENTIALS=" + site.Credentials())
	}
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("mirrored"))
	first := repo.Push(t, "Start")
	server := harness.StartServer(t, repo.URL)
	registry, keys, work := site.OCI+"/acme/policy", server.Keys, t.TempDir()
	manifest := filepath.Join(work, "a.yaml")
	harness.WriteFile(t, manifest, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: shop}}")
	config := fmt.Sprintf(opaRegistryConfig, site.URL, site.Host, remotetest.User+":"+remotetest.Password, t.TempDir())

	t.Log("a server's release is mirrored, once")
	token := filepath.Join(work, "token")
	harness.WriteFile(t, token, server.Token(t, "mirror", "reader"))
	for _, want := range []string{"copied stable/", "already have stable/"} {
		if got := remit(append([]string{"mirror", registry, "--token-file", token}, server.Source()...)...).Expect(t, 0).Stdout; !strings.HasPrefix(got, want) {
			t.Errorf("mirror said %s", got)
		}
	}
	opa := startOPAWith(t, config, keys.Public)
	bothEnforce := func(commit, marker string) {
		t.Helper()
		opa.awaitCommit(t, commit)
		found := opa.violations(t, "cluster", `{"review": {"object": {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a"}}}}`)
		checked := remit("check", manifest, "--server", registry, "--trust", keys.Public).Expect(t, 1).Stdout
		if len(found) != 1 || !strings.Contains(encodeJSON(t, found), "marker") || !strings.Contains(checked, marker) {
			t.Errorf("opa found %v, and remit check %s", found, checked)
		}
	}
	bothEnforce(first, "mirrored")

	t.Log("a pipeline publishes without a server")
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("published"))
	second, out := repo.Commit(t, "Change"), filepath.Join(work, "out")
	remit("build", repo.Dir, "--key", keys.Private, "--out", out).Expect(t, 0)
	remit("publish", out, "--server", registry, "--trust", keys.Public).Expect(t, 0)
	bothEnforce(second, "published")

	t.Log("whoever can write to the registry cannot change the policy")
	thief := harness.NewKeys(t)
	repo.Write(t, releasetest.RuleFile, releasetest.Rule("forged"))
	repo.Commit(t, "Forge")
	remit("build", repo.Dir, "--key", thief.Private, "--out", out).Expect(t, 0)
	remit("publish", out, "--server", registry, "--trust", keys.Public).Expect(t, 1)
	remit("publish", out, "--server", registry, "--trust", thief.Public).Expect(t, 0)
	remit("check", manifest, "--server", registry, "--trust", keys.Public).Expect(t, 2)
	opa.Await(t, "opa to refuse the forgery", func() error {
		if log := opa.Log(); !strings.Contains(log, "failed to verify") {
			return fmt.Errorf("it logged %s", log)
		}
		return nil
	})
	opa.awaitCommit(t, second)
}
