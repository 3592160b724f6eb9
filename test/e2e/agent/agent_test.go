//go:build e2e

package agent

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/test/harness"
)

func TestAgent(t *testing.T) {
	w := newWorld(t)
	run := func(name string, story func(*testing.T, *world)) {
		t.Run(name, func(t *testing.T) {
			t.Cleanup(func() { w.forgetAgent(t) })
			story(t, w)
		})
	}
	run("BareCluster", bareCluster)
	// From here on, every agent runs with the account and the grants of deploy/agent, and no others.
	w.agent, w.flux = w.AsAgent(t), w.StartFlux(t)
	run("Admission", admission)
	run("WhatAlreadyRuns", whatAlreadyRuns)
	run("Distribution", distribution)
	run("OtherKinds", otherKinds)
	run("MissingGrants", missingGrants)
	run("Outage", outage)
	run("RollingRestart", rollingRestart)
	run("LargeReviews", largeReviews)
	run("Certificates", certificates)
	run("Audit", audit)
	run("Queue", queue)
	run("Reconcilers", reconcilers)
	run("Install", install)
	run("Recovery", recovery) // It comes last, because the controllers take a while to find the API server again.
}

// world is the control plane, as its administrator and as the agent see it.
type world struct {
	*harness.Cluster
	admin *user
	agent *harness.Cluster
	flux  *harness.Flux
}

func newWorld(t testing.TB) *world {
	cluster := harness.StartCluster(t)
	return &world{Cluster: cluster, admin: connect(t, cluster)}
}

const (
	webhookPath = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations/" + webhook.ConfigurationName
	secretsPath = "/api/v1/namespaces/remit-system/secrets/"
	leasePath   = "/apis/coordination.k8s.io/v1/namespaces/remit-system/leases/remit-agent"
)

// forgetAgent removes what agents have made for themselves.
func (w *world) forgetAgent(t testing.TB) {
	for _, path := range []string{webhookPath, secretsPath + "remit-agent-state", secretsPath + "remit-agent-tls", leasePath} {
		w.admin.delete(path)
	}
	w.awaitPassing(t, deployment("default", "probe", "hostNetwork: true"))
}

// start starts an agent under deploy/'s account, and waits until it is ready.
func (w *world) start(t testing.TB, args ...string) *harness.Agent {
	t.Helper()
	agent := w.agent.StartAgent(t, args...)
	agent.AwaitReady(t)
	return agent
}

// namespace creates a namespace that meets the shipped rules, and waits until it can take Pods.
func (w *world) namespace(t testing.TB, name string) {
	t.Helper()
	w.openNamespace(t, name)
	w.admin.apply(networkPolicy(name)).passes(t)
}

// openNamespace creates one without a NetworkPolicy.
func (w *world) openNamespace(t testing.TB, name string) {
	t.Helper()
	w.admin.apply(namespace(name)).passes(t)
	harness.Eventually(t, "the default account", func() error {
		return w.admin.get("/api/v1/namespaces/" + name + "/serviceaccounts/default").failure()
	})
}

func (w *world) awaitPassing(t testing.TB, manifest string) {
	t.Helper()
	harness.Eventually(t, "a write to pass", func() error { return w.admin.try(manifest).failure() })
}

func (w *world) awaitDenial(t testing.TB, manifest, text string) {
	t.Helper()
	harness.Eventually(t, "a denial", func() error { return w.admin.try(manifest).denial(text) })
}

// awaitPods waits until a namespace has that many Pods, none with the name in not, and returns their names.
func (w *world) awaitPods(t testing.TB, namespace string, count int, not ...string) (names []string) {
	t.Helper()
	harness.Eventually(t, "Pods in "+namespace, func() error {
		names = nil
		for _, pod := range w.admin.get("/api/v1/namespaces/" + namespace + "/pods").items("items") {
			names = append(names, pod.Ref().Name)
		}
		if len(names) != count || slices.ContainsFunc(not, func(name string) bool { return slices.Contains(names, name) }) {
			return fmt.Errorf("it has %v", names)
		}
		return nil
	})
	return names
}

// files are a policy's files by name.
type files map[string]string

// in writes the files into dir, and returns dir.
func (f files) in(t testing.TB, dir string) string {
	t.Helper()
	for _, name := range slices.Sorted(maps.Keys(f)) {
		harness.WriteFile(t, filepath.Join(dir, name), f[name])
	}
	return dir
}

// shipped copies the shipped policy into dir, and returns dir.
func shipped(t testing.TB, dir string) string {
	t.Helper()
	if err := os.CopyFS(dir, os.DirFS(harness.Path(t, "rego"))); err != nil {
		t.Fatal(err)
	}
	return dir
}

// rule is a cluster rule. More is a line of its METADATA.
func rule(id, kinds, more, body string) files {
	return files{"cluster/" + id + "/rule.rego": fmt.Sprintf(
		"# METADATA\n# title: Rule %[1]s\n# custom:\n#   id: %[1]s\n#   kinds: %[2]s\n#   fix: Fix it.\n#   %[3]s\npackage remit.cluster.%[1]s\n\n%[4]s\n", id, kinds, more, body)}
}

// bans is a rule against the label of its own name.
func bans(id, kinds, more string) files {
	return rule(id, kinds, more, fmt.Sprintf(
		`violation contains {"msg": "it has the label %[1]s", "path": ["metadata", "labels", %[1]q]} if input.review.object.metadata.labels.%[1]s`, id))
}

func policy(t testing.TB, parts ...files) string {
	t.Helper()
	dir := t.TempDir()
	for _, part := range parts {
		part.in(t, dir)
	}
	return dir
}

const resources = "resources: {requests: {cpu: 0.1, memory: 0.1Gi}, limits: {cpu: 1, memory: 1Gi}}"

func namespace(name string) string {
	return "{apiVersion: v1, kind: Namespace, metadata: {name: " + name + "}}"
}

func networkPolicy(namespace string) string {
	return "{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, metadata: {name: closed, namespace: " + namespace + "}, spec: {podSelector: {}}}"
}

// deployment meets the shipped rules, unless the fields that are added to its pod spec break one.
func deployment(namespace, name, more string) string {
	return fmt.Sprintf(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: %[2]s, namespace: %[1]s}, spec: {replicas: 1, selector: {matchLabels: {app: %[2]s}},
  template: {metadata: {labels: {app: %[2]s}}, spec: {containers: [{name: app, image: "api:1", %[4]s}], %[3]s}}}}`, namespace, name, more, resources)
}

func pod(namespace, name, more string) string {
	return fmt.Sprintf(`{apiVersion: v1, kind: Pod, metadata: {name: %s, namespace: %s}, spec: {containers: [{name: app, image: "api:1", %s}], %s}}`, name, namespace, resources, more)
}

func configMap(namespace, name string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, namespace: %s}}", name, namespace)
}

// with adds fields to a manifest's own metadata.
func with(manifest, fields string) string {
	return strings.Replace(manifest, "metadata: {", "metadata: {"+fields+", ", 1)
}

func labelled(manifest, label string) string { return with(manifest, "labels: {"+label+": x}") }

func stream(manifests ...string) string { return "---\n" + strings.Join(manifests, "\n---\n") + "\n" }

// metric returns the value of one of an agent's series, which is 0 if it has none such.
func metric(t testing.TB, agent *harness.Agent, series string) float64 {
	t.Helper()
	page, err := agent.Get("/metrics")
	if err != nil {
		t.Fatal(err)
	}
	match := regexp.MustCompile(`(?m)^remit_agent_` + regexp.QuoteMeta(series) + ` (\S+)$`).FindStringSubmatch(page)
	if match == nil {
		return 0
	}
	value, err := strconv.ParseFloat(match[1], 64)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

// awaitMetric waits until a series has reached a value.
func awaitMetric(t testing.TB, agent *harness.Agent, series string, least float64) {
	t.Helper()
	agent.Await(t, series, func() error {
		if value := metric(t, agent, series); value < least {
			return fmt.Errorf("it is %v, want at least %v", value, least)
		}
		return nil
	})
}

// lacking fails unless the text holds every part.
func lacking(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("want %q in:\n%s", part, text)
		}
	}
	return nil
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
