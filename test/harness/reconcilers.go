package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

// argoModule holds Argo CD's CRDs. It is downloaded, and never compiled.
const argoModule = "github.com/argoproj/argo-cd/v3@v3.4.18"

// AsArgo returns the cluster as Argo CD's application controller sees it, whose account it creates.
func (c *Cluster) AsArgo(t testing.TB) *Cluster {
	t.Helper()
	const namespace, account = "argocd", "argocd-application-controller"
	c.Apply(t, fmt.Sprintf(`apiVersion: v1
kind: List
items:
- {apiVersion: v1, kind: Namespace, metadata: {name: %[1]s}}
- {apiVersion: v1, kind: ServiceAccount, metadata: {name: %[2]s, namespace: %[1]s}}
- apiVersion: rbac.authorization.k8s.io/v1
  kind: ClusterRoleBinding
  metadata: {name: %[2]s}
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}
  subjects: [{kind: ServiceAccount, name: %[2]s, namespace: %[1]s}]
`, namespace, account)).Expect(t, 0)
	return c.As(t, namespace, account)
}

// InstallCRDs applies CustomResourceDefinitions and waits until they are served.
func (c *Cluster) InstallCRDs(t testing.TB, manifests string) {
	t.Helper()
	names := strings.Fields(c.Apply(t, manifests, "--output", "name").Expect(t, 0).Stdout)
	Eventually(t, "the CRDs", func() error { // kubectl fails at once on a CRD that has no status yet.
		if result := c.Kubectl(t, append([]string{"wait", "--for", "condition=Established"}, names...)...).Run(t); result.Code != 0 {
			return errors.New(result.Stderr)
		}
		return nil
	})
}

// InstallArgoCRDs installs the Application CRD from Argo CD's Go module. It has
// no status subresource, so a test writes the status with [Cluster.Apply].
func (c *Cluster) InstallArgoCRDs(t testing.TB) {
	t.Helper()
	// Outside this module, so that its go.sum stays as it is.
	c.InstallCRDs(t, ReadFile(t, filepath.Join(moduleDir(t, t.TempDir(), argoModule), "manifests", "crds", "application-crd.yaml")))
}

// moduleDir downloads a Go module at the version that the folder's go.mod or the name gives, and returns where it is.
func moduleDir(t testing.TB, from, name string) string {
	t.Helper()
	var module struct{ Dir string }
	described := Program(t, "go", "mod", "download", "-json", name).In(from).Expect(t, 0).Stdout
	if err := json.Unmarshal([]byte(described), &module); err != nil {
		t.Fatalf("downloading %s: %v", name, err)
	}
	return module.Dir
}

// SetStatus merges JSON into the status of a resource such as "helmrelease/api".
func (c *Cluster) SetStatus(t testing.TB, namespace, resource, status string) {
	t.Helper()
	c.Kubectl(t, "patch", resource, "--namespace", namespace, "--subresource", "status", "--type", "merge",
		"--patch", `{"status": `+status+`}`).Expect(t, 0)
}

// Condition gives, in JSON, a condition of a Flux object whose spec has never changed.
func Condition(name, status, reason, message string) string {
	text, _ := json.Marshal(message) // A string always encodes.
	return fmt.Sprintf(`{"type": %q, "status": %q, "reason": %q, "message": %s, "observedGeneration": 1, "lastTransitionTime": %q}`,
		name, status, reason, text, time.Now().UTC().Format(time.RFC3339))
}
