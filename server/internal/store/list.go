package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
)

// Denials returns the newest denials that match a filter, without their timelines.
func (q Queries) Denials(ctx context.Context, filter api.DenialFilter, limit int) (api.DenialList, error) {
	return q.list(ctx, filter, limit, allSightings)
}

// briefSightings is how many clusters a row of a page names.
const briefSightings = 10

// BriefDenials is [Queries.Denials] for a page. A denial that many clusters share comes with
// only a few of its sightings, which still tell its standing, and with OtherClusters set.
func (q Queries) BriefDenials(ctx context.Context, filter api.DenialFilter, limit int) (api.DenialList, error) {
	return q.list(ctx, filter, limit, briefSightings)
}

func (q Queries) list(ctx context.Context, filter api.DenialFilter, limit, sightings int) (list api.DenialList, err error) {
	list.Denials = []api.Denial{}
	err = q.snapshot(ctx, func(q Queries) error {
		var ids []string
		if ids, list.Total, err = q.pageOf(ctx, filter, limit); err != nil || len(ids) == 0 {
			return err
		}
		c := &conditions{}
		records, err := q.bareRecords(ctx, `id IN (`+c.list(ids)+`) ORDER BY opened DESC, id`, c.args...)
		if err != nil {
			return err
		}
		if err := q.attachAll(ctx, records, sightings); err != nil {
			return err
		}
		for _, r := range records {
			if len(r.Sightings) < r.stored.sightings {
				clusters, err := selectOne(ctx, q, only[int], `SELECT COUNT(*) FROM denial_facets WHERE denial = $1 AND name = 'cluster'`, r.ID)
				if err != nil {
					return err
				}
				r.OtherClusters = clusters - len(r.Clusters())
			}
			list.Denials = append(list.Denials, r.Denial)
		}
		return nil
	})
	return list, err
}

// selection is the denials that have one facet and the filter's state, severity and cause.
type selection struct {
	facet   Tag
	buckets []bucket
	denials int
}

// pageOf gives the ids on one page of a list, and the length of the whole list. It walks the index of the filter's
// rarest facet. Only a search, or a value that is on record in several spellings, reads every denial.
func (q Queries) pageOf(ctx context.Context, filter api.DenialFilter, limit int) (ids []string, total int, err error) {
	if filter.Search != "" {
		return q.scanPage(ctx, filter, limit)
	}
	facets := facetsOf(filter)
	if len(facets) == 0 {
		facets = []Tag{facetAll}
	}
	selections := make([]selection, len(facets))
	for i, facet := range facets {
		counts, err := q.facetCounts(ctx, `name = $1 AND folded = $2`, facet.name, folded(facet.value))
		if err != nil {
			return nil, 0, err
		}
		for _, count := range counts {
			if count.value != counts[0].value {
				return q.scanPage(ctx, filter, limit)
			}
			if s := &selections[i]; count.bucket.meets(filter) {
				s.facet, s.buckets, s.denials = count.Tag, append(s.buckets, count.bucket), s.denials+count.denials
			}
		}
	}
	slices.SortFunc(selections, func(a, b selection) int { return a.denials - b.denials })
	if selections[0].denials == 0 {
		return nil, 0, nil
	}
	return q.walkPage(ctx, selections, filter, limit)
}

func (q Queries) walkPage(ctx context.Context, selections []selection, filter api.DenialFilter, limit int) (ids []string, total int, err error) {
	rarest, c := selections[0], &conditions{}
	c.add(fmt.Sprintf(`f.name = %s AND f.value = %s AND f.opened >= %s`, c.arg(rarest.facet.name), c.arg(rarest.facet.value), c.arg(filter.Since)))
	for _, other := range selections[1:] {
		// Written as a scalar subquery, this is a look-up by key whatever the planner believes about the table.
		c.add(fmt.Sprintf(`(SELECT 1 FROM denial_facets o WHERE o.denial = f.denial AND o.name = %s AND o.value = %s) = 1`, c.arg(other.facet.name), c.arg(other.facet.value)))
	}
	var buckets []string
	for _, b := range rarest.buckets {
		buckets = append(buckets, c.arg(b))
	}
	total = rarest.denials
	if len(selections) > 1 || !filter.Since.IsZero() {
		query := fmt.Sprintf(`SELECT COUNT(*) FROM denial_facets f WHERE %s AND bucket IN (%s)`, c, strings.Join(buckets, ", "))
		if total, err = selectOne(ctx, q, only[int], query, c.args...); err != nil {
			return nil, 0, err
		}
	}
	if filter.Offset >= total || limit == 0 {
		return nil, total, nil
	}
	// Each bucket is in order, so the page is among the first rows of each.
	var heads []string
	depth := c.arg(filter.Offset + limit)
	for i, b := range buckets {
		heads = append(heads, fmt.Sprintf(`SELECT * FROM (SELECT denial, opened FROM denial_facets f WHERE %s AND bucket = %s ORDER BY opened DESC, denial LIMIT %s) b%d`, c, b, depth, i))
	}
	query := fmt.Sprintf(`SELECT denial FROM (%s) heads ORDER BY opened DESC, denial LIMIT %s OFFSET %s`, strings.Join(heads, " UNION ALL "), c.arg(limit), c.arg(filter.Offset))
	ids, err = selectAll(ctx, q, only[string], query, c.args...)
	return ids, total, err
}

func (q Queries) scanPage(ctx context.Context, filter api.DenialFilter, limit int) (ids []string, total int, err error) {
	where := matching(filter)
	ids, err = selectAll(ctx, q, only[string], `SELECT id FROM denials WHERE `+where.String()+` ORDER BY opened DESC, id`, where.args...)
	total = len(ids)
	ids = ids[min(filter.Offset, total):]
	return ids[:min(limit, len(ids))], total, err
}
