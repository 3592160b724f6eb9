//go:build e2e

package render_test

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/remit/remit/test/harness"
	"github.com/remit/remit/test/remotetest"
)

// A new user's first two commands, on charts that demand credentials and redirect their downloads.
func TestFirstRunWithPrivateCharts(t *testing.T) {
	site, dir := remotetest.Start(t, true), t.TempDir()
	site.AddChart("agent", "1.0.0", remotetest.Archive(map[string]string{
		"agent/Chart.yaml": "apiVersion: v2\nname: agent\nversion: 1.0.0\n",
		"agent/templates/pod.yaml": "apiVersion: v1\nkind: Pod\nmetadata: {name: {{ .Release.Name }}}\n" +
			"spec: {hostNetwork: true, containers: [{name: agent, image: agent}]}\n",
	}))
	release := func(name, url string) string {
		return fmt.Sprintf(`---
{apiVersion: source.toolkit.fluxcd.io/v1, kind: HelmRepository, metadata: {name: %[1]s, namespace: shop}, spec: {url: %[2]q}}
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: %[1]s, namespace: shop}
spec: {chart: {spec: {chart: agent, version: 1.0.0, sourceRef: {kind: HelmRepository, name: %[1]s}}}}
`, name, url)
	}
	fleet, policy := filepath.Join(dir, "fleet"), filepath.Join(dir, "policy")
	remotetest.WriteFiles(t, fleet, map[string]string{
		"clusters/prod/releases.yaml": release("from-repository", site.URL+"/charts") + release("from-registry", site.OCI+"/charts"),
		"umbrella/Chart.yaml":         "apiVersion: v2\nname: umbrella\nversion: 1.0.0\ndependencies: [{name: agent, version: 1.x, repository: '" + site.OCI + "/charts'}]\n",
	})
	harness.Remit(t, "init", policy, "--from", fleet).Expect(t, 0)
	if sent := site.Requests(); len(sent) > 0 {
		t.Fatalf("init sent %v", sent)
	}
	check := func(exit int, credentials string, want ...string) {
		t.Helper()
		ran := harness.Remit(t, "check", fleet, "--policy", policy, "--cache", "").With("REMIT_CREDENTIALS="+credentials).Expect(t, exit)
		for _, text := range want {
			if !strings.Contains(ran.Stdout, text) || strings.Contains(ran.Stdout+ran.Stderr, remotetest.Password) {
				t.Errorf("want %q, and no password, in:\n%s%s", text, ran.Stdout, ran.Stderr)
			}
		}
	}
	check(2, "", "3  could not be fetched (401 Unauthorized): "+site.Host+" (3)", site.Host+"=USER:PASSWORD in REMIT_CREDENTIALS")
	check(2, site.Credentials(), "it leads to a private address")

	// The CDN is on loopback, so it has to be listed.
	settings := filepath.Join(policy, "remit.yaml")
	harness.WriteFile(t, settings, strings.Replace(harness.ReadFile(t, settings), "    - "+site.OCI, "    - "+site.CDN+"\n    - "+site.OCI, 1))
	check(1, site.Credentials(), "from-repository breaks rule no-host-network", "from-registry breaks rule no-host-network",
		"release-name breaks rule no-host-network", "Rendered 4 of 4 sources.")
	for _, request := range site.Requests() {
		if request.AtCDN && request.Authorization != "" {
			t.Errorf("the CDN was sent %v", request)
		}
	}
}
