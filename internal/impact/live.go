package impact

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/inventory"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/workload"
)

// Live says which cluster to read, and how its agent is set.
type Live struct {
	Kubeconfig, Cluster string
	ExcludedNamespaces  []string
	InventoryKinds      []string
	// Progress is told how many of all resources have been listed.
	Progress func(done, total int)
}

var workloadKinds = []string{"Pod", "ReplicationController", "apps/Deployment", "apps/ReplicaSet", "apps/StatefulSet", "apps/DaemonSet", "batch/Job", "batch/CronJob", "argoproj.io/Rollout"}

type liveName struct {
	resource        schema.GroupResource
	namespace, name string
}

// Read lists what the rules judge or look up. It writes nothing, and fails if any of it cannot be read.
func (l Live) Read(ctx context.Context, rules []bundles.Rule) (Subjects, error) {
	client, err := kube.Connect(l.Kubeconfig, "")
	if err != nil {
		return Subjects{}, err
	}
	resources, err := l.resources(ctx, client, rules)
	if err != nil {
		return Subjects{}, err
	}
	var objects []bundles.Object
	byName := map[liveName]bundles.Object{}
	for i, resource := range resources {
		if err := client.Each(ctx, resource, func(o bundles.Object) {
			if metadata, ok := o["metadata"].(map[string]any); ok {
				delete(metadata, "managedFields")
			}
			ref := o.Ref()
			objects, byName[liveName{resource.GroupResource(), ref.Namespace, ref.Name}] = append(objects, o), o
		}); err != nil {
			return Subjects{}, fmt.Errorf("list %s: %w", resource.GroupResource(), err)
		}
		l.Progress(i+1, len(resources))
	}
	get := func(_ context.Context, resource schema.GroupVersionResource, namespace, name string) (bundles.Object, error) {
		return byName[liveName{resource.GroupResource(), namespace, name}], nil
	}
	s := Subjects{Cluster: &rendered.Cluster{Name: l.Cluster, Declared: l.Cluster}, Pods: map[bundles.ObjectRef]bundles.Object{}}
	for _, o := range objects {
		owners, _ := workload.Owners(ctx, get, o) // get cannot fail.
		switch {
		case slices.Contains(l.ExcludedNamespaces, workload.Namespace(o.Ref())) || workload.Dormant(o):
		case len(owners) == 0:
			s.Objects = append(s.Objects, &rendered.Object{Value: o})
			continue
		case workload.IsPod(o):
			s.Pods[workload.Top(o, owners).Ref()] = o
		}
		s.Context = append(s.Context, &rendered.Object{Value: o})
	}
	return s, nil
}

func (l Live) resources(ctx context.Context, client *kube.Client, rules []bundles.Rule) ([]schema.GroupVersionResource, error) {
	catalog, err := client.Discover(ctx)
	if err != nil {
		return nil, err
	}
	needed, err := inventory.Needs(rules, l.InventoryKinds, catalog)
	if err != nil {
		return nil, err
	}
	byName := map[string]schema.GroupVersionResource{"namespaces": kube.Namespaces}
	for _, resource := range needed {
		byName[resource.GroupResource().String()] = resource
	}
	for _, rule := range rules {
		kinds := slices.Concat(rule.Admission.Kinds, rule.AuditKinds)
		if rule.Judges(bundles.StageAdmission, "", "Pod") {
			kinds = append(kinds, workloadKinds...)
		}
		for _, kind := range kinds {
			pattern := kube.ParseKind(kind)
			if slices.Contains(catalog.Unavailable, pattern.Group) {
				return nil, fmt.Errorf("rule %s judges %s, and that API group does not answer", rule.ID, kind)
			}
			for _, resource := range catalog.Matching(pattern) {
				byName[resource.GroupResource().String()] = resource.GroupVersionResource
			}
		}
	}
	var resources []schema.GroupVersionResource
	for _, name := range slices.Sorted(maps.Keys(byName)) {
		resources = append(resources, byName[name])
	}
	return resources, nil
}
