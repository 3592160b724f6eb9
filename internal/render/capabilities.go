package render

import (
	"cmp"
	"slices"
	"sync"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/helm"
)

// customAPIs collects the APIs that the rendered CRDs add to each cluster. It is kept from one
// pass to the next and only grows, so a chart that makes a CRD only while it is missing settles.
type customAPIs struct {
	mu     sync.Mutex
	served map[clusterGroup][]string
	// told holds how many APIs of a group the first chart to ask in this pass was told of.
	told map[clusterGroup]int
}

type clusterGroup struct{ cluster, group string }

func newCustomAPIs() *customAPIs {
	return &customAPIs{served: map[clusterGroup][]string{}, told: map[clusterGroup]int{}}
}

// learn takes note of an object if it is a CustomResourceDefinition.
func (a *customAPIs) learn(cluster string, o bundles.Object) {
	if o["kind"] != "CustomResourceDefinition" {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	at := clusterGroup{cluster, o.Text("spec", "group")}
	for _, version := range nested.List(o["spec"], "versions") {
		groupVersion := at.group + "/" + nested.Text(version, "name")
		for _, api := range []string{groupVersion, groupVersion + "/" + o.Text("spec", "names", "kind")} {
			if nested.Get(version, "served") != false && !slices.Contains(a.served[at], api) {
				a.served[at] = append(a.served[at], api)
			}
		}
	}
}

// of lists what a cluster serves of some groups. What is tied to no cluster is in all.
func (a *customAPIs) of(cluster string, groups []string) (apis []string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, group := range groups {
		for _, at := range []clusterGroup{{cluster, group}, {"", group}} {
			apis = append(apis, a.served[at]...)
			if _, asked := a.told[at]; !asked {
				a.told[at] = len(a.served[at])
			}
		}
	}
	slices.Sort(apis)
	return slices.Compact(apis)
}

// endPass reports whether some chart was rendered before a CRD that it may look for.
func (a *customAPIs) endPass() (outdated bool) {
	for at, count := range a.told {
		outdated = outdated || len(a.served[at]) > count
	}
	clear(a.told)
	return outdated
}

// capabilities returns the function that says what a chart which may look for some API groups is told about a cluster.
func (r *renderer) capabilities(apis *customAPIs) func(cluster string, groups []string) helm.Capabilities {
	return func(cluster string, groups []string) helm.Capabilities {
		var own bundles.Cluster
		if declared := r.Settings.Cluster(cluster); declared != nil {
			own = *declared
		}
		all := r.Settings.Render
		return helm.Capabilities{
			KubeVersion: cmp.Or(own.KubeVersion, all.KubeVersion),
			APIVersions: slices.Concat(all.APIVersions, own.APIVersions, apis.of(cluster, groups)),
		}
	}
}
