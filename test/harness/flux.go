package harness

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// The paths of Flux's objects in the namespace flux-system, to which a name is added.
const (
	gitRepositories = "/apis/source.toolkit.fluxcd.io/v1/namespaces/flux-system/gitrepositories/"
	kustomizations  = "/apis/kustomize.toolkit.fluxcd.io/v1/namespaces/flux-system/kustomizations/"
)

// Flux is the real source-controller and kustomize-controller, each under the account
// that "flux install" gives it. HelmReleases can be stored, and nothing acts on them.
//
// Its objects live in flux-system. Their intervals are an hour unless a test sets
// others, so the controllers act when a source changes or [Flux.Sync] asks, and are otherwise quiet.
type Flux struct {
	// Cluster is the cluster as kustomize-controller sees it.
	*Cluster
	Source, Kustomize *Process
}

// StartFlux installs Flux's CRDs and accounts, starts the controllers, and stops them when the test ends.
func (c *Cluster) StartFlux(t testing.TB) *Flux {
	t.Helper()
	c.installFlux(t)
	storage := FreeAddr(t)
	f := &Flux{Cluster: c.As(t, "flux-system", "kustomize-controller")}
	var health []string
	start := func(as *Cluster, program string, args ...string) *Process {
		health = append(health, FreeAddr(t))
		// The default listeners bind every interface.
		args = append(args, "--metrics-addr", FreeAddr(t), "--health-addr", health[len(health)-1], "--events-addr=", "--log-encoding", "console")
		return Program(t, program, args...).With("KUBECONFIG="+as.Kubeconfig, "RUNTIME_NAMESPACE=flux-system",
			"SOURCE_CONTROLLER_LOCALHOST="+storage, "TMPDIR="+t.TempDir()).Start(t)
	}
	f.Source = start(c.As(t, "flux-system", "source-controller"), "source-controller", "--storage-path", t.TempDir(), "--storage-addr", storage, "--storage-adv-addr", storage)
	f.Kustomize = start(f.Cluster, "kustomize-controller", "--requeue-dependency", "2s", "--no-remote-bases")
	for i, controller := range []*Process{f.Source, f.Kustomize} {
		controller.Await(t, controller.name, func() error { _, err := getLoopback("http://"+health[i]+"/readyz", ""); return err })
	}
	return f
}

var documentKind = regexp.MustCompile(`(?m)^kind: (\w+)$`)

// installFlux takes the controllers' CRDs from their own modules, and all else but the Deployments from the flux program.
func (c *Cluster) installFlux(t testing.TB) {
	t.Helper()
	var definitions, others []string
	exported := Program(t, "flux", "install", "--export", "--components", "source-controller,kustomize-controller,helm-controller").Expect(t, 0).Stdout
	for document := range strings.SplitSeq(exported, "\n---\n") {
		switch kind := documentKind.FindStringSubmatch(document); {
		case kind == nil, kind[1] == "Deployment":
		case kind[1] != "CustomResourceDefinition":
			others = append(others, document)
		case strings.Contains(document, "\n  group: helm.toolkit.fluxcd.io\n"):
			definitions = append(definitions, document)
		}
	}
	for _, controller := range []string{"source-controller", "kustomize-controller"} {
		module := moduleDir(t, Path(t, "test/fluxcontrollers"), "github.com/fluxcd/"+controller)
		files, _ := filepath.Glob(filepath.Join(module, "config", "crd", "bases", "*.yaml")) // The pattern is valid.
		for _, file := range files {
			definitions = append(definitions, ReadFile(t, file))
		}
	}
	c.InstallCRDs(t, strings.Join(definitions, "\n---\n"))
	c.Apply(t, strings.Join(others, "\n---\n")).Expect(t, 0)
}

// AddSource creates or changes a GitRepository. Credentials in the address go into a Secret of the same name.
// Each part of spec is a field in YAML's flow style, such as "ref: {tag: v1}". The default is the branch main.
func (f *Flux) AddSource(t testing.TB, name, address string, spec ...string) {
	t.Helper()
	parsed, err := url.Parse(address)
	if err != nil {
		t.Fatal(err)
	}
	var secret string
	if password, ok := parsed.User.Password(); ok {
		secret = fmt.Sprintf("---\n{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: flux-system}, stringData: {username: %q, password: %q}}\n",
			name, parsed.User.Username(), password)
		spec, parsed.User = append(spec, "secretRef: {name: "+name+"}"), nil
	}
	f.Apply(t, secret+fluxManifest("source", "GitRepository", name, spec, "interval: 1h", "ref: {branch: main}", fmt.Sprintf("url: %q", parsed))).Expect(t, 0)
}

// AddKustomization creates or changes the Kustomization that [KustomizationManifest] gives.
func (f *Flux) AddKustomization(t testing.TB, name, source, path string, spec ...string) {
	t.Helper()
	f.Apply(t, KustomizationManifest(name, source, path, spec...)).Expect(t, 0)
}

// KustomizationManifest is a Kustomization that applies a path of a GitRepository, and prunes.
// Each part of spec is a field in YAML's flow style, such as "force: true", and is written on a line of its own.
func KustomizationManifest(name, source, path string, spec ...string) string {
	return fluxManifest("kustomize", "Kustomization", name, spec, "interval: 1h", "prune: true", "path: "+path, "sourceRef: {kind: GitRepository, name: "+source+"}")
}

func fluxManifest(group, kind, name string, spec []string, defaults ...string) string {
	text := fmt.Sprintf("---\napiVersion: %s.toolkit.fluxcd.io/v1\nkind: %s\nmetadata: {name: %s, namespace: flux-system}\nspec:\n", group, kind, name)
	given := "\n" + strings.Join(spec, "\n")
	for _, field := range defaults {
		if key, _, _ := strings.Cut(field, " "); !strings.Contains(given, "\n"+key) {
			text += "  " + field + "\n"
		}
	}
	for _, field := range spec {
		text += "  " + field + "\n"
	}
	return text
}

// FluxStatus is what a GitRepository or a Kustomization says of its last attempt.
type FluxStatus struct {
	// Ready, Reason and Message are from the Ready condition.
	Ready           bool
	Reason, Message string
	// Applied is a Kustomization's last applied revision or a source's current one, such as main@sha1:COMMIT.
	Applied   string
	Attempted string
}

// Fetch has source-controller look at a GitRepository now, and returns how that ended.
func (f *Flux) Fetch(t testing.TB, source string) FluxStatus {
	t.Helper()
	return f.reconcile(t, f.Source, gitRepositories+source)
}

// Sync fetches a Kustomization's source, has kustomize-controller try that revision, and returns how that ended.
func (f *Flux) Sync(t testing.TB, name string) (status FluxStatus) {
	t.Helper()
	var unit fluxObject
	f.Kustomize.Await(t, "Kustomization "+name, func() error { return f.ask(http.MethodGet, kustomizations+name, "", &unit) })
	fetched := f.Fetch(t, unit.Spec.SourceRef.Name)
	if fetched.Applied == "" {
		t.Fatalf("the source of Kustomization %s has no artifact: %+v", name, fetched)
	}
	// The controller reads the source from a cache, which may lag.
	f.Kustomize.Await(t, "Kustomization "+name+" to try "+fetched.Applied, func() error {
		status = f.reconcile(t, f.Kustomize, kustomizations+name)
		if status.Attempted != fetched.Applied && status.Reason != "DependencyNotReady" {
			return fmt.Errorf("its status is %+v", status)
		}
		return nil
	})
	return status
}

// fluxObject is what is read of a GitRepository or a Kustomization.
type fluxObject struct {
	Spec   struct{ SourceRef struct{ Name string } }
	Status struct {
		Conditions                                                         []struct{ Type, Status, Reason, Message string }
		LastHandledReconcileAt, LastAppliedRevision, LastAttemptedRevision string
		Artifact                                                           struct{ Revision string }
	}
}

// reconcile does what "flux reconcile" does. A new object's first pass only adds a finalizer, and leaves no condition.
func (f *Flux) reconcile(t testing.TB, controller *Process, path string) (status FluxStatus) {
	t.Helper()
	request := rand.Text()
	if err := f.ask(http.MethodPatch, path, `{"metadata": {"annotations": {"reconcile.fluxcd.io/requestedAt": "`+request+`"}}}`, &fluxObject{}); err != nil {
		t.Fatal(err)
	}
	controller.Await(t, "Flux to reconcile "+path, func() error {
		var object fluxObject
		if err := f.ask(http.MethodGet, path, "", &object); err != nil {
			return err
		}
		s := object.Status
		for _, c := range s.Conditions {
			if c.Type == "Ready" && c.Status != "Unknown" && s.LastHandledReconcileAt == request {
				status = FluxStatus{c.Status == "True", c.Reason, c.Message, cmp.Or(s.LastAppliedRevision, s.Artifact.Revision), s.LastAttemptedRevision}
				return nil
			}
		}
		return fmt.Errorf("its status is %+v", s)
	})
	return status
}

func (f *Flux) ask(method, path, patch string, into *fluxObject) error {
	body, err := askLoopback(method, f.URL+path, f.token, patch)
	if err != nil {
		return err
	}
	return json.Unmarshal([]byte(body), into)
}

// Kustomization is one with a repository of its own, for a test that needs no forge.
type Kustomization struct {
	Name string
	// URL is that of the repository, and Commit the last one pushed to it.
	URL, Commit string
	flux        *Flux
	repo        *Repo
}

// NewKustomization creates a repository that holds no manifests yet, its GitRepository, and a Kustomization of its folder "prod".
func (f *Flux) NewKustomization(t testing.TB, name string, spec ...string) *Kustomization {
	t.Helper()
	k := &Kustomization{Name: name, flux: f, repo: NewRepo(t)}
	k.repo.Write(t, "prod/README.md", "Manifests.\n")
	k.URL, k.Commit = k.repo.Serve(t), k.repo.Push(t, "Start")
	f.AddSource(t, name, k.URL)
	k.Set(t, spec...)
	return k
}

// Set gives the Kustomization these fields, in place of those that it was given before. It never prunes.
func (k *Kustomization) Set(t testing.TB, spec ...string) {
	t.Helper()
	k.flux.AddKustomization(t, k.Name, k.Name, "./prod", append(spec, "prune: false")...)
}

// Push makes the manifests all that the repository holds, and returns what Flux made of them.
func (k *Kustomization) Push(t testing.TB, manifests string) FluxStatus {
	t.Helper()
	k.repo.Write(t, "prod/all.yaml", manifests)
	if k.repo.Git(t, "status", "--porcelain") != "" {
		k.Commit = k.repo.Push(t, "Change the manifests")
	}
	return k.flux.Sync(t, k.Name)
}
