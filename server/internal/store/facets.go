package store

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
)

// bucket is a denial's state, severity and cause, with spaces between. The denials
// of one facet and bucket are counted as they change, and lie in order in one index.
type bucket string

func bucketOf(d api.Denial) bucket {
	return bucket(fmt.Sprintf("%s %s %s", d.State, d.Severity, d.Attribution.Cause))
}

// meets reports whether a bucket has the filter's state, severity and cause.
func (b bucket) meets(filter api.DenialFilter) bool {
	wanted := []string{string(filter.State), string(filter.Severity), string(filter.Cause)}
	return slices.EqualFunc(strings.SplitN(string(b), " ", 3), wanted, func(has, wants string) bool { return wants == "" || has == wants })
}

// countKey names a row of denial_counts.
type countKey struct {
	Tag
	bucket bucket
}

// count runs a statement that gives rows of denial_facets, and moves the count of each by a step.
// It counts what the database says it did, so that the counts cannot drift from the rows.
func (tx *Tx) count(ctx context.Context, step int, query string, args ...any) ([]countKey, error) {
	keys, err := selectAll(ctx, tx.Queries, func(k *countKey) []any { return []any{&k.name, &k.value, &k.bucket} }, query, args...)
	for _, key := range keys {
		tx.counts[key] += step
	}
	return keys, err
}

func (tx *Tx) addFacets(ctx context.Context, d api.Denial, facets tagSet) error {
	var rows [][]any
	for facet := range facets {
		rows = append(rows, []any{d.ID, facet.name, facet.value, bucketOf(d), d.Opened})
	}
	for chunk := range slices.Chunk(rows, rowsAtOnce) {
		values, args := valuesOf(chunk)
		if _, err := tx.count(ctx, 1, `INSERT INTO denial_facets (denial, name, value, bucket, opened) `+values+
			` ON CONFLICT DO NOTHING RETURNING name, value, bucket`, args...); err != nil {
			return err
		}
	}
	return nil
}

func (tx *Tx) dropFacets(ctx context.Context, where string, args ...any) error {
	_, err := tx.count(ctx, -1, `DELETE FROM denial_facets WHERE `+where+` RETURNING name, value, bucket`, args...)
	return err
}

// moveFacets puts all of a denial's facets into its present bucket.
func (tx *Tx) moveFacets(ctx context.Context, d api.Denial) error {
	keys, err := tx.count(ctx, -1, `SELECT name, value, bucket FROM denial_facets WHERE denial = $1`, d.ID)
	if err != nil {
		return err
	}
	to := bucketOf(d)
	for _, key := range keys {
		tx.counts[countKey{key.Tag, to}]++
	}
	_, err = tx.exec(ctx, `UPDATE denial_facets SET bucket = $2, opened = $3 WHERE denial = $1`, d.ID, to, d.Opened)
	return err
}

// saveCounts writes, just before the commit, what the transaction has changed about the counts.
func (tx *Tx) saveCounts(ctx context.Context) error {
	for key, change := range tx.counts {
		if change == 0 {
			continue
		}
		row := []any{key.name, strings.ToLower(key.value), key.value, key.bucket}
		left, err := selectOne(ctx, tx.Queries, only[int], `INSERT INTO denial_counts (name, folded, value, bucket, denials) VALUES ($1, $2, $3, $4, $5)
			ON CONFLICT (name, folded, value, bucket) DO UPDATE SET denials = denial_counts.denials + excluded.denials RETURNING denials`, append(row, change)...)
		if err == nil && left == 0 {
			_, err = tx.exec(ctx, `DELETE FROM denial_counts WHERE name = $1 AND folded = $2 AND value = $3 AND bucket = $4`, row...)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// facetCount is a row of denial_counts.
type facetCount struct {
	countKey
	denials int
}

func (q Queries) facetCounts(ctx context.Context, where string, args ...any) ([]facetCount, error) {
	return selectAll(ctx, q, func(c *facetCount) []any { return []any{&c.name, &c.value, &c.bucket, &c.denials} },
		`SELECT name, value, bucket, denials FROM denial_counts WHERE `+where, args...)
}

// FilterValues lists, sorted, the values that a filter's team, cluster, rule, namespace or author can match.
func (q Queries) FilterValues(ctx context.Context, name string) ([]string, error) {
	values, err := selectAll(ctx, q, only[string], `SELECT DISTINCT value FROM denial_counts WHERE name = $1`, name)
	slices.Sort(values) // The two databases collate differently.
	return values, err
}
