package kustomize

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"

	"sigs.k8s.io/kustomize/api/types"

	"github.com/remit/remit/internal/render/rendered"
)

// inflate turns each entry of helmCharts into a resource.
func (p *plan) inflate(ctx context.Context, n *node) {
	home := types.HelmDefaultHome
	if n.k.HelmGlobals != nil {
		home = cmp.Or(n.k.HelmGlobals.ChartHome, home)
	}
	for i, chart := range n.k.HelmCharts {
		entry := rendered.Locator(func(...string) rendered.Position { return p.at(n) })
		if docs := p.documents(n.file); len(docs) > 0 {
			entry = p.in(n.file, docs[0]).Under("helmCharts", strconv.Itoa(i))
		}
		at := entry("name")
		product, err := p.Inflate(ctx, p.stage, n.dir, chart, home, entry)
		if err != nil {
			p.fail(at, err)
		}
		p.awaitsCluster, p.probedGroups = p.awaitsCluster || product.AwaitsCluster, append(p.probedGroups, product.ProbedGroups...)
		for _, gap := range product.Gaps {
			written, _ := json.Marshal(chart) // It was read as JSON.
			gap.Position, gap.Digest = at, gap.Digest+string(written)
			p.gaps = append(p.gaps, gap)
		}
		var stream []byte
		for _, draft := range product.Drafts {
			data, _ := json.Marshal(draft.Value) // It was read as JSON.
			stream = fmt.Appendf(stream, "---\n%s\n", data)
		}
		name := p.stage.mountFile(stream, at)
		p.inflated[name] = product.Drafts
		n.resources, n.k.Resources = append(n.resources, name), append(n.k.Resources, relative(n.dir, name))
	}
	n.k.HelmCharts, n.k.HelmGlobals = nil, nil
}

// inChart gives the locator of an object of a chart. The chart is asked about the whole
// field of the query, since it can tell where the part that is missing would be set.
func (t *tracer) inChart(draft rendered.Draft, q *query) rendered.Locator {
	return func(path ...string) rendered.Position {
		at := draft.Locate(nil, slices.Concat(path, q.path[len(path):]))
		if mount, _ := t.stage.find(at.File); mount != nil {
			return mount.by
		}
		return at
	}
}
