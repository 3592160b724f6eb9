package argo

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

const (
	localName   = "in-cluster"
	localServer = "https://kubernetes.default.svc"
	// unknownHost ends the server that stands in for that of a cluster whose server the policy does not give.
	unknownHost = ".server-not-in-policy.invalid"
)

// NameClustersHint is the hint of the gap that a clusters generator leaves while the policy names no cluster.
const NameClustersHint = "name those clusters, with their labels, under clusters in remit.yaml"

func serverOf(cluster bundles.Cluster) string {
	return cmp.Or(strings.TrimRight(cluster.Server, "/"), "https://"+cluster.Name+unknownHost)
}

// destination gives the cluster that an Application's objects go to. It is empty for the one that Argo CD runs in.
func destination(declared []bundles.Cluster, name, server string) string {
	cluster := cmp.Or(name, strings.TrimRight(server, "/"))
	if cluster == localName || strings.HasPrefix(cluster, localServer) {
		return ""
	}
	if i := slices.IndexFunc(declared, func(c bundles.Cluster) bool { return serverOf(c) == cluster }); i >= 0 {
		return declared[i].Name
	}
	return remote.Display(cluster)
}

type clustersSpec struct {
	Selector metav1.LabelSelector `json:"selector"`
	Values   map[string]any       `json:"values"`
	FlatList bool                 `json:"flatList"`
}

// clusters takes the clusters that the policy names for those that are registered with Argo CD.
func (s *set) clusters(value any, field []string) (all []unit.Parameters, err error) {
	var spec clustersSpec
	if err := rendered.Decode(value, &spec); err != nil {
		return nil, err
	}
	selector, err := metav1.LabelSelectorAsSelector(&spec.Selector)
	if err != nil {
		return nil, err
	}
	s.usesClusters = true
	localIsDeclared := false
	for _, cluster := range s.Clusters {
		if cluster.Name == s.Home && cluster.Server == "" {
			cluster.Server = localServer
		}
		localIsDeclared = localIsDeclared || serverOf(cluster) == localServer
		cluster.Labels = labels.Merge(cluster.Labels, labels.Set{"argocd.argoproj.io/secret-type": "cluster"})
		if selector.Matches(labels.Set(cluster.Labels)) {
			all = append(all, clusterParameters(cluster))
		}
	}
	if len(s.Clusters) == 0 {
		s.Gap(field, "its Applications for the clusters that are registered with Argo CD", NameClustersHint)
	} else if len(all) == 0 && !selector.Empty() {
		s.Gap(field, "its Applications: its selector matches none of the policy's clusters", "give the clusters in remit.yaml the labels that they have in Argo CD")
	}
	// Argo CD's own cluster has no labels unless it is registered, so any selector leaves it out.
	if selector.Empty() && !localIsDeclared {
		all = append(all, clusterParameters(bundles.Cluster{Name: localName, Server: localServer}))
	}
	if err := s.addValues(all, spec.Values); err != nil || !spec.FlatList {
		return all, err
	}
	var list []any
	for _, p := range all {
		list = append(list, p.Values)
	}
	return []unit.Parameters{{Values: map[string]any{"clusters": list}}}, nil
}

func clusterParameters(cluster bundles.Cluster) unit.Parameters {
	values := map[string]any{"name": cluster.Name, "nameNormalized": normalize(cluster.Name), "server": serverOf(cluster), "project": ""}
	for part, pairs := range map[string]map[string]string{"labels": cluster.Labels, "annotations": cluster.Annotations} {
		values = nested.With(values, map[string]any{}, "metadata", part)
		for key, value := range pairs {
			values = nested.With(values, value, "metadata", part, key)
		}
	}
	return unit.Parameters{Values: values}
}

// markUnknownClusterFields marks the fields of a generated Application that hold something about a cluster which the policy does not give.
func markUnknownClusterFields(o *rendered.Object) {
	o.MarkUnknown(func(text string) bool {
		return strings.Contains(text, unknownHost) || strings.Contains(text, "<no value>") || strings.Contains(strings.ReplaceAll(text, " ", ""), "{{metadata.")
	})
	// The stand-in for a server still says which cluster is meant.
	o.Unknown = slices.DeleteFunc(o.Unknown, func(path []string) bool {
		return slices.Equal(path, []string{"spec", "destination", "server"}) && strings.HasSuffix(o.Value.Text(path...), unknownHost)
	})
}
