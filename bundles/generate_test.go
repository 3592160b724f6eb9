package bundles

import (
	"math/rand/v2"
	"strings"
)

// generator makes objects from few enough values that the same ones recur, as they do in a cluster.
type generator struct{ *rand.Rand }

func newGenerator(seed uint64) generator { return generator{rand.New(rand.NewPCG(seed, 1))} }

func (g generator) pick(words string) string {
	list := strings.Split(words, " ")
	return list[g.IntN(len(list))]
}

// some drops each field with a chance of one in three.
func (g generator) some(fields ...any) map[string]any {
	kept := map[string]any{}
	for i := 0; i < len(fields); i += 2 {
		if key, _ := fields[i].(string); g.IntN(3) > 0 {
			kept[key] = fields[i+1]
		}
	}
	return kept
}

func (g generator) labels() map[string]any {
	return g.some("app", g.pick("api web"), "tier", g.pick("front back"), "example.com/zone", g.pick("a b"))
}

func (g generator) podSpec() map[string]any {
	containers := make([]any, g.IntN(3)+1)
	for i := range containers {
		containers[i] = g.some("name", g.pick("app sidecar"), "image", g.pick("good.example/a:1 good.example/b bad.example/a:latest"),
			"resources", g.some("limits", g.some("memory", g.pick("1Gi 64Gi 512Mi"), "cpu", int64(g.IntN(2)))),
			"ports", []any{g.some("containerPort", int64(80+g.IntN(2)), "hostPort", 80.0)})
	}
	return g.some("hostNetwork", g.IntN(2) == 0, "containers", containers, "initContainers", containers[:1])
}

func (g generator) object() Object {
	metadata := g.some("labels", g.labels(), "generateName", "api-")
	metadata["name"] = g.pick("api api-1 cni web")
	if namespace := g.pick("shop shop sale batch-big quiet free kube-system "); namespace != "" {
		metadata["namespace"] = namespace
	}
	template := g.some("metadata", g.some("labels", g.labels(), "name", "ignored"), "spec", g.podSpec())
	o := Object{"metadata": metadata}
	switch kind := g.pick("Pod Pod Pod Deployment Deployment DaemonSet CronJob Ingress Namespace ConfigMap"); kind {
	case "Pod":
		o["apiVersion"], o["kind"], o["spec"] = "v1", kind, g.podSpec()
	case "Deployment", "DaemonSet":
		o["apiVersion"], o["kind"], o["spec"] = "apps/v1", kind, g.some("replicas", int64(g.IntN(10)), "template", template)
	case "CronJob":
		o["apiVersion"], o["kind"], o["spec"] = "batch/v1", kind, g.some("jobTemplate", map[string]any{"spec": g.some("template", template)})
	case "Ingress":
		o["apiVersion"], o["kind"], o["spec"] = "networking.k8s.io/v1", kind, g.some("host", g.pick("a b c"))
	case "Namespace":
		delete(metadata, "namespace")
		o["apiVersion"], o["kind"], metadata["name"] = "v1", kind, g.pick("shop sale free")
	default:
		o["apiVersion"], o["kind"], o["data"] = "v1", kind, g.some("0", "x", "a.b", g.pick("x y"))
	}
	return o
}

// like returns another object of the same kind.
func (g generator) like(o Object) Object {
	for {
		if other := g.object(); other.Ref().Kind == o.Ref().Kind {
			return other
		}
	}
}

var ownTemplates = template("Registries", "allowed: {type: array, items: {type: string}, default: [good.example/]}", `
package registries
import data.lib.pods
violation[{"msg": msg, "details": {"name": c.name}}] {
  c := pods.containers[_]
  ok := [good | prefix := input.parameters.allowed[_]; good := startswith(c.image, prefix)]
  not any(ok)
  msg := sprintf("%v is not from %v", [c.image, input.parameters.allowed])
}`, `
package lib.pods
containers[c] { c := input.review.object.spec.containers[_] }
containers[c] { c := input.review.object.spec.initContainers[_] }`) +
	template("Limits", "memory: {type: string}", `
package limits
import data.lib.pods
violation[{"msg": msg}] {
  c := pods.containers[i]
  units.parse_bytes(c.resources.limits.memory) > units.parse_bytes(input.parameters.memory)
  msg := sprintf("container %v has %v", [i, c.resources.limits])
}
violation[{"msg": "the lenient built-in gave a value"}] { to_number(input.review.object.metadata.name) }
violation[{"msg": "port 80 of the host"}] { pods.containers[_].ports[0].hostPort == 80 }`, `
package lib.pods
containers := input.review.object.spec.containers`) +
	template("Labels", "keys: {type: array, items: {type: string}}", `
package labels
violation[{"msg": msg}] {
  missing := {k | k := input.parameters.keys[_]} - {k | input.review.object.metadata.labels[k]}
  count(missing) > 0
  msg := sprintf("%v %v lacks %v", [input.review.kind.kind, input.review.name, missing])
}
violation[{"msg": "the tier changed"}] {
  input.review.operation == "UPDATE"
  input.review.object.metadata.labels.tier != input.review.oldObject.metadata.labels.tier
}`) +
	template("Hosts", "", `
package hosts
violation[{"msg": sprintf("%v/%v has the host", [ns, name])}] {
  data.inventory.namespace[ns][_].Ingress[name].spec.host == input.review.object.spec.host
}`)
