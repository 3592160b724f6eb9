package main

import (
	_ "embed"
	"fmt"
	"math/rand/v2"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/yaml"
)

// podRequest is what kube-apiserver 1.34 sent a webhook when a ReplicaSet created a Pod.
//
//go:embed testdata/pod-request.json
var podRequest string

// request is an admission request, as decoded.
type request map[string]any

func (r request) object(key string) map[string]any {
	object, _ := r[key].(map[string]any)
	return object
}

func decodeRequest(text string) (r request) {
	if err := json.Unmarshal([]byte(text), (*map[string]any)(&r)); err != nil {
		panic(err) // The text is made from podRequest.
	}
	return r
}

// generator makes the same Pods for the same seed.
type generator struct{ *rand.Rand }

func (b *bench) generator() generator { return generator{rand.New(rand.NewPCG(b.seed, 0))} }

func (g generator) pick(choices ...string) string { return choices[g.IntN(len(choices))] }

// rarely gives the first text one time in n.
func (g generator) rarely(n int, rare, usual string) string {
	if g.IntN(n) == 0 {
		return rare
	}
	return usual
}

// suffix is like those that Kubernetes adds to names.
func (g generator) suffix(length int) string {
	const letters = "bcdfghjklmnpqrstvwxz2456789"
	text := make([]byte, length)
	for i := range text {
		text[i] = letters[g.IntN(len(letters))]
	}
	return string(text)
}

// manifest is Pod number n as somebody would write it. No two have the same containers.
func (g generator) manifest(n int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "apiVersion: v1\nkind: Pod\nmetadata:\n  name: app-%d\n  namespace: team-%d\n  labels:\n    app: app-%d\n%sspec:\n%s  containers:\n",
		n, n%50, n, g.rarely(10, "", "    team: payments\n"), g.rarely(20, "  hostNetwork: true\n", ""))
	for _, name := range []string{"app", "proxy"}[:1+g.IntN(2)] {
		fmt.Fprintf(&text, "    - name: %s-%d\n      image: %s/%s-%d:%s\n", name, n,
			g.rarely(10, "images.example.net", "registry.example.com"), name, n, g.rarely(10, "latest", fmt.Sprintf("1.%d", g.IntN(40))))
		fmt.Fprintf(&text, "      ports:\n        - containerPort: %d\n", 8000+g.IntN(1000))
		text.WriteString(g.rarely(10, "", fmt.Sprintf(
			"      resources:\n        requests:\n          cpu: %dm\n          memory: %dMi\n        limits:\n          cpu: %dm\n          memory: %s\n",
			50+10*g.IntN(10), 64+16*g.IntN(10), 150+10*g.IntN(10), g.pick("256Mi", "512Mi", "1Gi", "2Gi"))))
		text.WriteString(g.rarely(5, "", "      readinessProbe:\n        httpGet:\n          path: /ready\n          port: 8080\n"))
		fmt.Fprintf(&text, "      securityContext:\n        privileged: %s\n        readOnlyRootFilesystem: %s\n        runAsUser: %d\n",
			g.rarely(20, "true", "false"), g.rarely(5, "false", "true"), 900+g.IntN(2000))
	}
	return text.String()
}

// flowManifest is Pod number n with one to three containers, and with its short maps and lists on one line each.
func (g generator) flowManifest(n int) string {
	var text strings.Builder
	fmt.Fprintf(&text, "apiVersion: v1\nkind: Pod\nmetadata:\n  name: app-%d\n  namespace: team-%d\n  labels: {app: app-%d%s}\nspec:\n%s  containers:\n",
		n, n%50, n, g.rarely(10, "", ", team: payments"), g.rarely(20, "  hostNetwork: true\n", ""))
	for _, name := range []string{"app", "proxy", "logs"}[:1+g.IntN(3)] {
		fmt.Fprintf(&text, "    - name: %s-%d\n      image: %s/%s-%d:%s\n", name, n,
			g.rarely(10, "images.example.net", "registry.example.com"), name, n, g.rarely(10, "latest", fmt.Sprintf("1.%d", g.IntN(40))))
		fmt.Fprintf(&text, "      ports: [{containerPort: %d}]\n", 8000+g.IntN(1000))
		text.WriteString(g.rarely(10, "", fmt.Sprintf("      resources:\n        requests: {cpu: %dm, memory: %dMi}\n        limits: {cpu: %dm, memory: %s}\n",
			50+10*g.IntN(10), 64+16*g.IntN(10), 150+10*g.IntN(10), g.pick("256Mi", "512Mi", "1Gi", "2Gi"))))
		text.WriteString(g.rarely(5, "", "      readinessProbe:\n        httpGet: {path: /ready, port: 8080}\n"))
		fmt.Fprintf(&text, "      securityContext:\n        privileged: %s\n        readOnlyRootFilesystem: %s\n        runAsUser: %d\n",
			g.rarely(20, "true", "false"), g.rarely(5, "false", "true"), 900+g.IntN(2000))
	}
	return text.String()
}

// workload returns the real request, for a Pod with the containers of manifest n.
func (g generator) workload(n int) string {
	var written struct {
		Spec struct{ Containers []map[string]any }
	}
	if err := yaml.Unmarshal([]byte(g.manifest(n)), &written); err != nil {
		panic(err)
	}
	r := decodeRequest(strings.NewReplacer("5588f96c45", g.suffix(10), `"api"`, fmt.Sprintf(`"app-%d"`, n), `"api-`, fmt.Sprintf(`"app-%d-`, n), "payments", fmt.Sprintf("team-%d", n%50)).Replace(podRequest))
	spec := r.object("object")["spec"].(map[string]any)
	containers := spec["containers"].([]any)[:len(written.Spec.Containers)]
	for i, fields := range written.Spec.Containers {
		for key, value := range fields {
			containers[i].(map[string]any)[key] = value
		}
	}
	spec["containers"] = containers
	text, err := json.Marshal(r)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// replica differs from the workload's others as real ones do: in its name, its uid and its token volume's name.
func (g generator) replica(workload string) request {
	return decodeRequest(strings.NewReplacer("99b62", g.suffix(5), "vgjw4", g.suffix(5), "6cce4f99919a", g.suffix(12)).Replace(workload))
}

// reapplied is the request of a reconciler that applies an unchanged object again.
func (g generator) reapplied(workload string, round int) request {
	r, old := decodeRequest(workload), decodeRequest(workload)
	r["operation"], r["dryRun"], r["uid"], r["oldObject"] = "UPDATE", true, g.suffix(32), old["object"]
	for _, key := range []string{"object", "oldObject"} {
		// The status moves on between rounds, and the version with it.
		(&unstructured.Unstructured{Object: r.object(key)}).SetResourceVersion(fmt.Sprint(1000 + round))
	}
	return r
}
