package helm

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/remit/remit/internal/manifests"
)

// Capabilities is what a chart is told about the cluster that it goes to.
type Capabilities struct {
	// KubeVersion is empty for the version that helm was built for.
	KubeVersion string
	// APIVersions are served beside the built-in ones, each as group/version or group/version/Kind.
	APIVersions []string
}

// withCapabilities fills in what a release does not say about its cluster itself.
func (r Release) withCapabilities(cluster Capabilities) Release {
	if r.KubeVersion == "" {
		r.KubeVersion = cluster.KubeVersion
	}
	if len(r.APIVersions) == 0 {
		r.APIVersions = slices.Concat(manifests.BuiltinAPIs(r.KubeVersion), cluster.APIVersions)
	}
	return r
}

// probedGroups lists the API groups whose presence could change a release's output. If the
// chart looks at the cluster's APIs at all, those are the groups that it or its values name.
// The list may hold other names too, such as those of registries.
func (c *chart) probedGroups(release Release) []string {
	values, _ := json.Marshal([]any{release.Values, release.Settings}) // They were read as JSON.
	groups, probes := map[string]bool{}, false
	for _, text := range append(c.texts(0), values) {
		probes = probes || bytes.Contains(text, []byte("APIVersions"))
		for before := range bytes.SplitSeq(text, []byte("/")) {
			name := before[bytes.LastIndexFunc(before, isOutsideGroupName)+1:]
			if bytes.ContainsRune(name, '.') {
				groups[string(name)] = true
			}
		}
	}
	if !probes {
		return nil
	}
	return slices.Sorted(maps.Keys(groups))
}

func isOutsideGroupName(r rune) bool {
	return (r < 'a' || r > 'z') && (r < '0' || r > '9') && r != '.' && r != '-'
}

// texts gives the templates and the default values of a chart and of its subcharts.
func (c *chart) texts(nesting int) (texts [][]byte) {
	for name, data := range c.files {
		if strings.Contains(name, "templates/") || strings.HasSuffix(name, "values.yaml") {
			texts = append(texts, data)
		} else if strings.HasSuffix(name, ".tgz") && nesting < maxNesting {
			if sub, err := new(loader).unpack(data); err == nil { // Helm reports a broken one.
				texts = append(texts, sub.texts(nesting+1)...)
			}
		}
	}
	return texts
}
