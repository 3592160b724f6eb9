package decide

import (
	"maps"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
)

// Transition is one object of a cluster before and after a change, which may have left it as it was.
type Transition struct {
	Before, After bundles.Object
	// Deleted says that an object which has no After is known to be deleted.
	Deleted bool
}

// Deletes reports whether a removal counts as the end of the object.
func Deletes(removal bundles.Removal) bool {
	return removal == bundles.RemovalPruned || removal == bundles.RemovalUnmanaged
}

// AddSurroundings tells forge rules what lies around the changed objects of one cluster, given all of its objects.
func AddSurroundings(in *bundles.ForgeInput, cluster string, all []Transition) {
	describeNamespaces(in, cluster, all)
	addBoundRoles(in, cluster, all)
}

// describeNamespaces says what the cluster has, after the change, in each namespace that the change touches.
func describeNamespaces(in *bundles.ForgeInput, cluster string, all []Transition) {
	touched := map[string]*bundles.Namespace{}
	for _, change := range in.Objects {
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
	for _, t := range all {
		if ref := t.Before.Ref(); isNamespace(ref) {
			existed[ref.Name] = true
		}
		if t.After != nil {
			ref := t.After.Ref()
			remains[namespaceOf(ref)] = true
			declared[ref.Name] = declared[ref.Name] || isNamespace(ref)
			addToNamespaces(touched, t.After)
		}
	}
	for _, t := range all {
		// A Namespace that loses its manifest is still there if it keeps objects.
		if ref := t.Before.Ref(); isNamespace(ref) && t.Deleted && !remains[ref.Name] {
			touched[ref.Name] = &bundles.Namespace{Deleted: true}
		}
	}
	if in.Namespaces == nil {
		in.Namespaces = map[string]map[string]bundles.Namespace{}
	}
	in.Namespaces[cluster] = map[string]bundles.Namespace{}
	for name, namespace := range touched {
		namespace.Created = declared[name] && !existed[name] && !slices.Contains(builtinNamespaces, name)
		in.Namespaces[cluster][name] = *namespace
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
