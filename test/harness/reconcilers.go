package harness

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"
)

// argoModule holds Argo CD's CRDs. It is downloaded, and never compiled.
const argoModule = "github.com/argoproj/argo-cd/v3@v3.4.18"

// AsFlux returns the cluster as Flux's kustomize-controller sees it, whose account it creates.
func (c *Cluster) AsFlux(t testing.TB) *Cluster {
	t.Helper()
	return c.asReconciler(t, "flux-system", "kustomize-controller")
}

// AsArgo returns the cluster as Argo CD's application controller sees it, whose account it creates.
func (c *Cluster) AsArgo(t testing.TB) *Cluster {
	t.Helper()
	return c.asReconciler(t, "argocd", "argocd-application-controller")
}

func (c *Cluster) asReconciler(t testing.TB, namespace, account string) *Cluster {
	t.Helper()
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

// InstallFluxCRDs installs the CRDs that the flux program carries, and none of its controllers.
func (c *Cluster) InstallFluxCRDs(t testing.TB) {
	t.Helper()
	all := Program(t, "flux", "install", "--export", "--components", "source-controller,kustomize-controller,helm-controller").Expect(t, 0).Stdout
	c.InstallCRDs(t, strings.Join(slices.DeleteFunc(strings.Split(all, "\n---\n"), func(document string) bool {
		return !strings.Contains(document, "\nkind: CustomResourceDefinition\n")
	}), "\n---\n"))
}

// InstallArgoCRDs installs the Application CRD from Argo CD's Go module. It has
// no status subresource, so a test writes the status with [Cluster.Apply].
func (c *Cluster) InstallArgoCRDs(t testing.TB) {
	t.Helper()
	var module struct{ Dir string }
	// Outside this module, so that its go.sum stays as it is.
	described := Program(t, "go", "mod", "download", "-json", argoModule).In(t.TempDir()).Expect(t, 0).Stdout
	if err := json.Unmarshal([]byte(described), &module); err != nil {
		t.Fatalf("downloading %s: %v", argoModule, err)
	}
	c.InstallCRDs(t, ReadFile(t, filepath.Join(module.Dir, "manifests", "crds", "application-crd.yaml")))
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

var buildFluxApply = sync.OnceValues(func() (string, error) {
	root, err := moduleRoot()
	if err != nil {
		return "", err
	}
	binary := filepath.Join(root, "bin", "test", "fluxapply")
	build := exec.Command("go", "build", "-o", binary, ".")
	build.Dir = filepath.Join(root, "test", "fluxapply")
	if out, err := build.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w\n%s", err, out)
	}
	return binary, nil
})

// Kustomization stands in for kustomize-controller's work on one Kustomization.
// It applies with the controller's own library, and prunes nothing.
type Kustomization struct {
	// Force is spec.force.
	Force bool
	name  string
	flux  *Cluster
}

// NewKustomization creates a Kustomization and its GitRepository in flux-system.
// Call it on the result of [Cluster.AsFlux], after [Cluster.InstallFluxCRDs].
func (c *Cluster) NewKustomization(t testing.TB, name, url, path string) *Kustomization {
	t.Helper()
	c.Apply(t, fmt.Sprintf(`apiVersion: source.toolkit.fluxcd.io/v1
kind: GitRepository
metadata: {name: %[1]s, namespace: flux-system}
spec: {interval: 1m, url: %[2]q, ref: {branch: main}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: %[1]s, namespace: flux-system}
spec: {interval: 1m, path: %[3]q, prune: false, sourceRef: {kind: GitRepository, name: %[1]s}}
`, name, url, path)).Expect(t, 0)
	return &Kustomization{name: name, flux: c}
}

// Reconcile makes one attempt to apply the manifests that a commit of main
// renders to, and writes the status. The result's Stdout is the error, if its
// Code is not 0, and then the objects that changed.
func (k *Kustomization) Reconcile(t testing.TB, commit, manifests string) Result {
	t.Helper()
	binary, err := buildFluxApply()
	if err != nil {
		t.Fatalf("building test/fluxapply: %v", err)
	}
	revision := "main@sha1:" + commit
	setStatus := func(more, ready string) {
		k.flux.SetStatus(t, "flux-system", "kustomization/"+k.name, fmt.Sprintf(`{"lastAttemptedRevision": %q, %s "conditions": [%s]}`, revision, more, ready))
	}
	setStatus("", Condition("Ready", "Unknown", "Progressing", "Reconciliation in progress"))
	apply := Command{Path: binary, Args: []string{"--name", k.name, fmt.Sprint("--force=", k.Force)}, Stdin: manifests}
	result := apply.With("KUBECONFIG=" + k.flux.Kubeconfig).Run(t)
	if result.Code == 0 {
		setStatus(fmt.Sprintf(`"lastAppliedRevision": %q, "observedGeneration": 1,`, revision),
			Condition("Ready", "True", "ReconciliationSucceeded", "Applied revision: "+revision))
	} else {
		setStatus("", Condition("Ready", "False", "ReconciliationFailed", result.Stdout))
	}
	return result
}
