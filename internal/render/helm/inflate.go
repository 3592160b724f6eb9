package helm

import (
	"cmp"
	"context"
	"path"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/render/remote"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/render/tree"
)

// Inflate renders an entry of helmCharts for the kustomization in dir. A chart
// that is in the home folder is taken from there, as kustomize takes it.
func (r Runner) Inflate(ctx context.Context, fsys tree.FS, dir string, chart types.HelmChart, home string, entry rendered.Locator) (rendered.Product, error) {
	if chart.SkipHooks || chart.NameTemplate != "" || chart.Devel {
		return rendered.Product{Gaps: []rendered.Gap{{
			What: "the chart " + chart.Name + ": skipHooks, nameTemplate and devel are not supported", Hint: "leave that option out",
		}}}, nil
	}
	release := Release{
		Path: path.Join(dir, home, chart.Name), Name: cmp.Or(chart.ReleaseName, "release-name"), Namespace: chart.Namespace,
		SkipCRDs: !chart.IncludeCRDs, SkipTests: chart.SkipTests, KubeVersion: chart.KubeVersion, APIVersions: chart.ApiVersions,
	}
	if chart.Repo != "" && chart.Version != "" {
		release.Path = path.Join(dir, home, chart.Name+"-"+chart.Version, chart.Name)
	}
	if chart.Repo != "" && !tree.Is(fsys, release.Path, tree.Dir) {
		release.Remote = &remote.ChartRef{Repository: chart.Repo, Name: chart.Name, Version: chart.Version}
	}
	for i, name := range append([]string{chart.ValuesFile}, chart.AdditionalValuesFiles...) {
		values := Values{File: "values.yaml"}
		if name != "" {
			layer, err := ReadValues(fsys, dir+"/"+name)
			if err != nil {
				return rendered.Product{}, err
			}
			values = Values{Layer: layer}
		}
		switch inline := (Values{Layer: Layer{chart.ValuesInline, entry.Under("valuesInline")}}); {
		case i > 0 || inline.Data == nil:
			release.Values = append(release.Values, values)
		case chart.ValuesMerge == "merge":
			release.Values = append(release.Values, inline, values)
		case chart.ValuesMerge == "replace":
			release.Values = append(release.Values, inline)
		default:
			release.Values = append(release.Values, values, inline)
		}
	}
	release.IgnoreMissingFiles = true // A chart need not have a values.yaml.
	product, err := r.Template(ctx, fsys, release)
	locator := release.Locator(entry.Under("name"), entry.Under("name"))
	for i, draft := range product.Drafts {
		product.Drafts[i].Locate = func(_ rendered.Locator, field []string) rendered.Position { return draft.Locate(locator, field) }
	}
	return product, err
}
