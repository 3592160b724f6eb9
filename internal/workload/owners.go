// Package workload relates Pods, ReplicaSets and Jobs to the workloads that make them.
//
// An ownerReference is a claim that anyone can type. [Owners] reads each owner
// from the cluster, and calls it real only if the object runs what the owner's
// template says.
package workload

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
)

// Getter reads a live object, and returns nil if there is none.
type Getter func(ctx context.Context, resource schema.GroupVersionResource, namespace, name string) (bundles.Object, error)

// Owner is a live workload that an object names as its controller, directly or through another.
type Owner struct {
	Object bundles.Object
	// Real says that every step from the object up to this owner runs the same containers.
	Real bool
}

// makers lists the kinds of the built-in controllers and of Argo Rollouts by the kind of object that they make.
var makers = map[string]map[string]schema.GroupVersionResource{
	"v1/Pod": {
		"apps/v1/ReplicaSet":       {Group: "apps", Version: "v1", Resource: "replicasets"},
		"apps/v1/StatefulSet":      {Group: "apps", Version: "v1", Resource: "statefulsets"},
		"apps/v1/DaemonSet":        {Group: "apps", Version: "v1", Resource: "daemonsets"},
		"batch/v1/Job":             {Group: "batch", Version: "v1", Resource: "jobs"},
		"v1/ReplicationController": {Version: "v1", Resource: "replicationcontrollers"},
	},
	"apps/v1/ReplicaSet": {
		"apps/v1/Deployment":           {Group: "apps", Version: "v1", Resource: "deployments"},
		"argoproj.io/v1alpha1/Rollout": {Group: "argoproj.io", Version: "v1alpha1", Resource: "rollouts"},
	},
	"batch/v1/Job": {"batch/v1/CronJob": {Group: "batch", Version: "v1", Resource: "cronjobs"}},
}

func typeOf(o bundles.Object) string { return o.Text("apiVersion") + "/" + o.Text("kind") }

// IsPod reports whether the object is a Pod.
func IsPod(o bundles.Object) bool { return typeOf(o) == "v1/Pod" }

// claim returns the built-in controller that an object names, if it names one.
func claim(o bundles.Object) (reference bundles.Object, resource schema.GroupVersionResource, ok bool) {
	for _, reference := range Items(o, "metadata", "ownerReferences") {
		if resource, known := makers[typeOf(o)][typeOf(reference)]; known && reference["controller"] == true {
			return reference, resource, true
		}
	}
	return nil, resource, false
}

// Owned reports whether the object names a built-in controller.
func Owned(o bundles.Object) bool {
	_, _, ok := claim(o)
	return ok
}

// Owners returns an object's live owners, nearest first.
func Owners(ctx context.Context, get Getter, object bundles.Object) ([]Owner, error) {
	var owners []Owner
	namespace, verified := object.Text("metadata", "namespace"), true
	for {
		reference, resource, ok := claim(object)
		if !ok {
			return owners, nil
		}
		owner, err := get(ctx, resource, namespace, reference.Text("name"))
		if err != nil {
			return owners, fmt.Errorf("look up the owner %s %s/%s: %w", reference.Text("kind"), namespace, reference.Text("name"), err)
		}
		if owner == nil || owner.Text("metadata", "uid") != reference.Text("uid") {
			return owners, nil
		}
		verified = verified && runsTemplateOf(object, owner)
		owners = append(owners, Owner{Object: owner, Real: verified})
		object = owner
	}
}

// Top returns the last of the owners, or the object itself if it has none.
func Top(object bundles.Object, owners []Owner) bundles.Object {
	if len(owners) == 0 {
		return object
	}
	return owners[len(owners)-1].Object
}

// Kinds knows where workloads keep their pod templates. The zero value knows
// the kinds that [Owners] follows, and with a bundle also those that its policy names.
type Kinds struct{ Bundle *bundles.Bundle }

// pod returns a Pod as it is, or a workload's template and the path to it.
func (k Kinds) pod(o bundles.Object) (bundles.Object, []string) {
	if IsPod(o) {
		return o, nil
	}
	podTemplate := bundles.PodTemplate
	if k.Bundle != nil {
		podTemplate = k.Bundle.PodTemplate
	}
	template, path, _ := podTemplate(o)
	return template, path
}

var containerLists = []string{"containers", "initContainers"}

// whatRuns lists the fields that decide which code a container runs. The API
// server and mutating webhooks add much else to a Pod, which rules judge anyway.
var whatRuns = [][]string{
	{"image"}, {"command"}, {"args"}, {"workingDir"}, {"lifecycle"},
	{"livenessProbe", "exec"}, {"readinessProbe", "exec"}, {"startupProbe", "exec"},
}

// runsTemplateOf reports whether the object has every container and volume of the owner's template.
func runsTemplateOf(object, owner bundles.Object) bool {
	made, _ := Kinds{}.pod(object)
	template, _ := Kinds{}.pod(owner)
	for _, list := range containerLists {
		for _, want := range Items(template, "spec", list) {
			have := named(Items(made, "spec", list), want.Text("name"))
			differs := func(path []string) bool { return !reflect.DeepEqual(At(want, path...), At(have, path...)) }
			if have == nil || slices.ContainsFunc(whatRuns, differs) || !Retains(have["env"], want["env"]) {
				return false
			}
		}
	}
	// A StatefulSet's claims replace volumes of the same name.
	claims := Items(owner, "spec", "volumeClaimTemplates")
	return template != nil && !slices.ContainsFunc(Items(template, "spec", "volumes"), func(want bundles.Object) bool {
		name := want.Text("name")
		claimed := slices.ContainsFunc(claims, func(c bundles.Object) bool { return c.Text("metadata", "name") == name })
		return !claimed && !Retains(map[string]any(named(Items(made, "spec", "volumes"), name)), map[string]any(want))
	})
}

// SharesContainer reports whether the object has a container of the same name as one in the owner's template, as revisions of one workload do.
func (k Kinds) SharesContainer(object, owner bundles.Object) bool {
	made, _ := k.pod(object)
	template, _ := k.pod(owner)
	return slices.ContainsFunc(Items(template, "spec", "containers"), func(container bundles.Object) bool {
		return named(Items(made, "spec", "containers"), container.Text("name")) != nil
	})
}

// AddsContainers reports whether the object has a container that the owner's template lacks.
func (k Kinds) AddsContainers(object, owner bundles.Object) bool {
	made, _ := k.pod(object)
	template, _ := k.pod(owner)
	return slices.ContainsFunc(containerLists, func(list string) bool {
		return len(Items(made, "spec", list)) > len(Items(template, "spec", list))
	})
}

// TemplateChanged reports whether an update makes a workload, or a Pod, run something else.
func (k Kinds) TemplateChanged(old, updated bundles.Object) bool {
	if IsPod(updated) {
		return !runsTemplateOf(updated, old)
	}
	template, path := k.pod(updated)
	return template != nil && !reflect.DeepEqual(At(old, path...), At(updated, path...))
}

// Dormant reports whether an owned object is only history: a ReplicaSet scaled to nothing, or a finished Job or Pod.
func Dormant(o bundles.Object) bool {
	if !Owned(o) {
		return false
	}
	finished := slices.ContainsFunc(Items(o, "status", "conditions"), func(c bundles.Object) bool {
		return c.Text("status") == "True" && (c.Text("type") == "Complete" || c.Text("type") == "Failed")
	})
	phase := o.Text("status", "phase")
	return finished || phase == "Succeeded" || phase == "Failed" || At(o, "spec", "replicas") == int64(0)
}

// ShortOfPods reports whether a Deployment or ReplicaSet says that its Pods are being refused.
func ShortOfPods(o bundles.Object) bool {
	return slices.ContainsFunc(Items(o, "status", "conditions"), func(c bundles.Object) bool {
		return c.Text("type") == "ReplicaFailure" && c.Text("status") == "True" && strings.Contains(c.Text("message"), "admission webhook")
	})
}

// Namespace gives an object's namespace, which for a Namespace is itself.
func Namespace(ref bundles.ObjectRef) string {
	if ref.Kind == "Namespace" {
		return ref.Name
	}
	return ref.Namespace
}
