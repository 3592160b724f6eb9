package store

import (
	"context"
	"crypto/sha256"
	"fmt"

	"github.com/remit/remit/internal/api"
)

// trimEvery is how many entries a full timeline gains before its stored middle is deleted. Doing that for each
// entry would double the cost of a report about a finding that many clusters share.
const trimEvery = 25

// Timeline returns a denial's timeline, oldest first.
func (q Queries) Timeline(ctx context.Context, id string) ([]api.TimelineEntry, error) {
	entries, err := selectAll(ctx, q, func(e *api.TimelineEntry) []any { return []any{jsonColumn{e}} },
		`SELECT body FROM denial_notes WHERE denial = $1 ORDER BY number`, id)
	return api.TrimTimeline(entries), err
}

// addNotes adds a record's new entries to its timeline. As in [api.Denial.Note], a second copy of an
// entry is dropped, and a timeline that has grown too long loses its middle.
func (tx *Tx) addNotes(ctx context.Context, r Record) error {
	var rows [][]any
	for i, e := range r.Timeline {
		digest := sha256.Sum256(fmt.Appendf(nil, "%d %q %q %q", e.Time.UnixNano(), e.Kind, e.Cluster, e.Text))
		rows = append(rows, []any{r.ID, e.Time, fmt.Sprintf("%x", digest[:8]), r.stored.notes + i, jsonColumn{e}})
	}
	err := tx.insert(ctx, `denial_notes (denial, noted, digest, number, body)`, rows, `ON CONFLICT DO NOTHING`)
	if notes := r.stored.notes + len(rows); err != nil || notes <= api.MaxTimeline || notes/trimEvery == r.stored.notes/trimEvery {
		return err
	}
	count, err := selectOne(ctx, tx.Queries, only[int], `SELECT COUNT(*) FROM denial_notes WHERE denial = $1`, r.ID)
	if err != nil || count <= api.MaxTimeline {
		return err
	}
	_, err = tx.exec(ctx, `DELETE FROM denial_notes WHERE (denial, noted, digest) IN (
		SELECT denial, noted, digest FROM denial_notes WHERE denial = $1 ORDER BY noted, digest LIMIT $2 OFFSET $3)`, r.ID, count-api.MaxTimeline, api.MaxTimeline/2)
	return err
}
