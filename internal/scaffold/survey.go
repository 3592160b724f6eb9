package scaffold

import (
	"context"
	"maps"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/check"
	"github.com/remit/remit/internal/render"
	"github.com/remit/remit/internal/render/argo"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/unit"
)

// maxRounds bounds the renders that each reveal another URL of the repository.
const maxRounds = 6

// survey renders a repository with settings that list nothing to fetch, and adds to them what it learns.
type survey struct {
	dir      string
	opts     check.Options
	settings bundles.Settings
	result   *render.Folders
}

// render takes over the builds of the render before, which is sound because no build depends on the settings that a survey changes.
func (s *survey) render(ctx context.Context, settings bundles.Settings) (*render.Folders, error) {
	opts := render.Options{Settings: settings, Branch: s.opts.Branch, Progress: s.opts.Progress, Suggest: true}
	if s.result != nil {
		opts.Previous = s.result.Result
	}
	results, err := render.OnDisk(ctx, []string{s.dir}, s.opts.Root, s.opts.Excludes, opts)
	if err != nil {
		return nil, err
	}
	return results[0], nil
}

// findOwnSources renders until no more URLs turn out to mean the repository itself.
func (s *survey) findOwnSources(ctx context.Context) (err error) {
	listed := &s.settings.Render
	for range maxRounds {
		if s.result, err = s.render(ctx, s.settings); err != nil {
			return err
		}
		found := s.result.Lookalikes
		listed.Repositories = slices.Concat(listed.Repositories, s.result.Own)
		for _, url := range slices.Sorted(maps.Keys(found)) {
			if strings.HasPrefix(url, "oci://") {
				listed.Artifacts = append(listed.Artifacts, bundles.Artifact{URL: url, Path: found[url]})
			} else {
				listed.Repositories = append(listed.Repositories, url)
			}
		}
		slices.Sort(listed.Repositories)
		if listed.Repositories = slices.Compact(listed.Repositories); len(found) == 0 {
			break
		}
	}
	return nil
}

var notInClusterName = regexp.MustCompile(`[^A-Za-z0-9._:@-]+`)

// findClusters names the clusters and their roots, and counts the objects that those roots leave out.
// Once a policy names roots nothing else is judged, so they are adopted only if that is none.
func (s *survey) findClusters(ctx context.Context) (clusters []bundles.Cluster, outside int, err error) {
	roots, hasUnits := s.result.Roots()
	shared := roots[""]
	// Without a reconciler, a folder that merely collides with another is no sign of a cluster.
	if !hasUnits && len(shared) > 0 {
		return nil, 0, nil
	}
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		if name != "" && len(roots[name]) > 0 {
			clusters = append(clusters, bundles.Cluster{Name: clusterName(name), Roots: slices.Concat(roots[name], shared)})
		}
	}
	if len(clusters) == 0 && len(shared) > 0 {
		clusters = []bundles.Cluster{{Name: clusterName(s.result.Name), Roots: shared}}
	}
	// An Application's destination has no roots of its own, and is known by exactly its name.
	for _, name := range slices.Sorted(maps.Keys(roots)) {
		if len(roots[name]) == 0 && name == clusterName(name) {
			clusters = append(clusters, bundles.Cluster{Name: name})
		}
	}
	clusters = joinNamesakes(clusters)
	settings := s.settings
	settings.Clusters = clusters
	declared, err := s.render(ctx, settings)
	if err != nil {
		return nil, 0, err
	}
	lost := objectKeys(s.result)
	for key := range objectKeys(declared) {
		delete(lost, key)
	}
	addRedefined(lost, s.result, declared)
	if len(lost) == 0 && !s.asksArgoForClusters() {
		s.settings, s.result = settings, declared
	}
	return clusters, len(lost), nil
}

// asksArgoForClusters reports whether an ApplicationSet has a clusters generator. The clusters that a policy
// names are taken for all that Argo CD has, and the repository does not show those, so none may be named.
func (s *survey) asksArgoForClusters() bool {
	return slices.ContainsFunc(s.result.Gaps, func(gap rendered.Gap) bool { return gap.Hint == argo.NameClustersHint })
}

func clusterName(text string) string {
	name := strings.Trim(notInClusterName.ReplaceAllString(text, "-"), "._:@-")
	if name == "" {
		return "default"
	}
	return name
}

func joinNamesakes(clusters []bundles.Cluster) (joined []bundles.Cluster) {
	for _, c := range clusters {
		if i := slices.IndexFunc(joined, func(other bundles.Cluster) bool { return other.Name == c.Name }); i >= 0 {
			joined[i].Roots = append(joined[i].Roots, c.Roots...)
		} else {
			joined = append(joined, c)
		}
	}
	for i := range joined {
		joined[i].Roots = outermost(joined[i].Roots)
	}
	return joined
}

// outermost drops the folders that lie in another, since a root is searched as a whole.
func outermost(dirs []string) (kept []string) {
	for _, dir := range slices.Sorted(slices.Values(dirs)) {
		if !slices.ContainsFunc(kept, func(above string) bool { return above == "." || strings.HasPrefix(dir+"/", above+"/") }) {
			kept = append(kept, path.Clean(dir))
		}
	}
	return kept
}

func objectKeys(result *render.Folders) map[unit.Key]bool {
	keys := map[unit.Key]bool{}
	for _, cluster := range result.Clusters {
		for _, o := range cluster.Objects {
			keys[unit.KeyOf(o.Value)] = true
		}
	}
	return keys
}

// addRedefined adds each object that no unit applies, and whose content the declared roots do not have under any cluster.
func addRedefined(lost map[unit.Key]bool, all, declared *render.Folders) {
	kept := map[string]bool{}
	for _, cluster := range declared.Clusters {
		for _, o := range cluster.Objects {
			kept[unit.KeyOf(o.Value).String()+unit.Content(o)] = true
		}
	}
	for _, cluster := range all.Clusters {
		for _, o := range cluster.Objects {
			if key := unit.KeyOf(o.Value); render.IsSpare(cluster.Name) && !kept[key.String()+unit.Content(o)] {
				lost[key] = true
			}
		}
	}
}
