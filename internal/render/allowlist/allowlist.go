// Package allowlist writes the render block of remit.yaml that would let a repository be rendered in full.
//
// [Extend] adds what the renderer asked for to a policy's lists, and [Block] prints
// them by host. Nothing is allowed until a person puts that text into the policy.
package allowlist

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"sigs.k8s.io/yaml"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
)

// Extend gives the settings with a prefix for each gap that they leave unlisted, and reports whether it added any.
func Extend(settings bundles.RenderSettings, gaps []rendered.Gap) (extended bundles.RenderSettings, added bool) {
	lists := map[string]*[]string{
		remote.ChartsSetting: &settings.ChartRepositories, remote.BasesSetting: &settings.Bases, remote.SourcesSetting: &settings.Sources,
	}
	var wanted []rendered.Fetch
	for _, gap := range gaps {
		fetch := gap.Fetch
		// A URL with an unresolved variable in it is not the one that the reconciler fetches.
		if fetch.URL = prefixFor(fetch); lists[fetch.Setting] != nil && remote.Fetchable(fetch.URL) && !strings.ContainsAny(fetch.URL, "${}<> ") {
			wanted = append(wanted, fetch)
		}
	}
	// A prefix sorts before the URLs that it covers.
	slices.SortFunc(wanted, func(a, b rendered.Fetch) int { return strings.Compare(a.URL, b.URL) })
	for _, fetch := range wanted {
		if list := lists[fetch.Setting]; !remote.Listed(*list, fetch.URL) {
			*list, added = append(slices.Clone(*list), fetch.URL), true
		}
	}
	return settings, added
}

// prefixFor widens a URL so that it still holds when a version changes, or when its
// publisher adds a chart. It never widens to a whole host, which many publishers may share.
func prefixFor(fetch rendered.Fetch) string {
	scheme, rest, _ := strings.Cut(strings.TrimRight(fetch.URL, "/"), "://")
	parts := strings.Split(rest, "/")
	segments := len(parts) - 1
	switch {
	case scheme == "oci" && fetch.Setting == remote.ChartsSetting:
		segments = min(segments, 1)
	case scheme == "oci", fetch.Setting == remote.BasesSetting && remote.IsFile(fetch.URL):
		segments = min(segments, 2)
	}
	return scheme + "://" + strings.Join(parts[:1+segments], "/")
}

// Block gives the settings as the render block of remit.yaml, with each list grouped by host.
func Block(settings bundles.RenderSettings) string {
	var b strings.Builder
	b.WriteString("render:\n")
	lists := []struct {
		key, comment string
		urls         *[]string
	}{
		{"repositories", "URLs that mean the repository being checked.", &settings.Repositories},
		{"chartRepositories", "Charts are fetched from under these.", &settings.ChartRepositories},
		{"bases", "Kustomize bases are fetched from under these.", &settings.Bases},
		{"sources", "Flux and Argo CD are followed into these repositories and artifacts.", &settings.Sources},
	}
	var listed strings.Builder
	for _, list := range lists {
		if len(*list.urls) > 0 {
			fmt.Fprintf(&listed, "  %s: # %s\n", list.key, list.comment)
			writeByHost(&listed, *list.urls)
		}
		*list.urls = nil
	}
	if rest, _ := yaml.Marshal(settings); string(rest) != "{}\n" { // It was read from JSON.
		for line := range strings.Lines(string(rest)) {
			b.WriteString("  " + line)
		}
	}
	return b.String() + listed.String()
}

func writeByHost(b *strings.Builder, urls []string) {
	byHost := func(a, b string) int {
		return cmp.Or(strings.Compare(remote.Host(a), remote.Host(b)), strings.Compare(a, b))
	}
	for _, url := range slices.Compact(slices.SortedFunc(slices.Values(urls), byHost)) {
		fmt.Fprintf(b, "    - %s\n", Scalar(url))
	}
}

// Scalar gives text as a YAML scalar on one line, which is safe in a block and in a flow collection.
func Scalar(text string) string {
	var read []any
	isPlain := !strings.ContainsFunc(text, func(r rune) bool { return r <= ' ' || r > '~' })
	if isPlain && yaml.Unmarshal([]byte("["+text+"]"), &read) == nil && len(read) == 1 && read[0] == text {
		return text
	}
	quoted, _ := json.Marshal(text) // A string always encodes.
	return string(quoted)
}
