package pr

import (
	"maps"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// describeNamespaces says what one cluster has, after the change, in each namespace that the change touches.
func (f *Facts) describeNamespaces(cluster string, entries []*Entry) {
	touched := map[string]*bundles.Namespace{}
	for _, change := range f.Objects {
		for _, o := range []bundles.Object{change.Before, change.After} {
			if change.Cluster == cluster && o != nil {
				touched[namespaceOf(o.Ref())] = &bundles.Namespace{}
			}
		}
	}
	if len(touched) == 0 {
		return
	}
	existed, declared, remains := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, e := range entries {
		if ref := e.before().Ref(); isNamespace(ref) {
			existed[ref.Name] = true
		}
		if e.After != nil {
			ref := e.After.Ref()
			remains[namespaceOf(ref)] = true
			declared[ref.Name] = declared[ref.Name] || isNamespace(ref)
			addToNamespaces(touched, e.After)
		}
	}
	for _, e := range entries {
		// A Namespace that loses its manifest is still there if it keeps objects, or if an unknown source may hold it.
		deleted := e.Removal == bundles.RemovalPruned || e.Removal == bundles.RemovalUnmanaged
		if ref := e.Before.Ref(); isNamespace(ref) && deleted && !remains[ref.Name] && !f.Incomplete[cluster].After.Covers(ref.Name) {
			touched[ref.Name] = &bundles.Namespace{Deleted: true}
		}
	}
	if f.Namespaces == nil {
		f.Namespaces = map[string]map[string]bundles.Namespace{}
	}
	f.Namespaces[cluster] = map[string]bundles.Namespace{}
	for name, namespace := range touched {
		namespace.Created = declared[name] && !existed[name] && !slices.Contains(builtinNamespaces, name)
		f.Namespaces[cluster][name] = *namespace
	}
}

// Every cluster has these namespaces, so a first manifest for one does not create it.
var builtinNamespaces = []string{"default", "kube-system", "kube-public", "kube-node-lease"}

// addToNamespaces records an object in the namespaces for which it is a policy or makes Pods.
func addToNamespaces(namespaces map[string]*bundles.Namespace, o bundles.Object) {
	ref := o.Ref()
	home := namespaces[ref.Namespace]
	switch ref.Group() + "/" + ref.Kind {
	case "cilium.io/CiliumClusterwideNetworkPolicy":
		for _, namespace := range namespaces {
			namespace.Policies = append(namespace.Policies, o)
		}
	case "networking.k8s.io/NetworkPolicy", "cilium.io/CiliumNetworkPolicy", "/ResourceQuota", "/LimitRange":
		if home != nil {
			home.Policies = append(home.Policies, o)
		}
	default:
		if home == nil {
			return
		}
		labels, makesPods := podLabels(o)
		if makesPods && !slices.ContainsFunc(home.PodLabels, func(other map[string]string) bool { return maps.Equal(other, labels) }) {
			home.PodLabels = append(home.PodLabels, labels)
		}
	}
}

// podLabels gives the labels of a Pod, or of the Pods that a built-in workload makes.
func podLabels(o bundles.Object) (labels map[string]string, ok bool) {
	pod, _, ok := bundles.PodTemplate(o)
	if ref := o.Ref(); ref.Kind == "Pod" && ref.Group() == "" {
		pod, ok = o, true
	}
	labels = map[string]string{}
	for key := range nested.Map(pod["metadata"], "labels") {
		labels[key] = pod.Text("metadata", "labels", key)
	}
	return labels, ok
}

// namespaceOf gives the namespace that holds an object. A Namespace is in itself.
func namespaceOf(ref bundles.ObjectRef) string {
	if isNamespace(ref) {
		return ref.Name
	}
	return ref.Namespace
}

func isNamespace(ref bundles.ObjectRef) bool { return ref.Kind == "Namespace" && ref.Group() == "" }
