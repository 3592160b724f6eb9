package store

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
)

// TopicDenials changes when a denial needs looking into.
const TopicDenials Topic = "denials"

// Record is a denial, and the work that it waits for.
type Record struct {
	api.Denial
	// Due is when to look for its cause or its outcome. It is zero if neither is wanted.
	Due      time.Time
	Attempts int
	// Lane groups the records that are looked into one at a time.
	Lane string
	// Told is what its channels last heard it to be: pending, a severity, or resolved.
	Told string
}

// Tag is something that a denial can be found by.
type Tag struct{ name, value string }

// TagOpenIn finds the denials that have not ended in a cluster.
func TagOpenIn(cluster string) Tag { return Tag{"open-in", cluster} }

// TagOpenUnit finds the denials for which a unit's status is evidence.
func TagOpenUnit(cluster string, unit api.Unit) Tag {
	return Tag{"open-unit", cluster + " " + unit.String()}
}

// tagRefusedUnitIn names the tag whose value is a cluster in which the denial stops a unit.
const tagRefusedUnitIn = "refused-unit-in"

// TagCommit finds the denials that are blamed on a commit.
func TagCommit(repository, commit string) Tag { return Tag{"commit", repository + " " + commit} }

// TagPull finds the denials that are blamed on a pull request.
func TagPull(repository string, number int) Tag {
	return Tag{"pull", fmt.Sprint(repository, " ", number)}
}

// TagProposals finds a repository's denials that await a pull request from the server, or have one open.
func TagProposals(repository string) Tag { return Tag{"proposal", repository} }

// tagRuleIn finds the denials in which that very cluster reported that rule.
func tagRuleIn(cluster, rule string) Tag { return Tag{"cluster-rule", cluster + " " + rule} }

func tagsOf(d api.Denial) map[Tag]bool {
	tags := map[Tag]bool{{"namespace", d.Object.Namespace}: true}
	if d.Object.Kind == "Namespace" {
		tags[Tag{"namespace", d.Object.Name}] = true
	}
	for name, values := range map[string][]string{"team": d.TeamLabels(), "rule": d.Rules(), "cluster": d.Clusters(), "word": wordsOf(d)} {
		for _, value := range values {
			tags[Tag{name, value}] = true
		}
	}
	for _, s := range d.Sightings {
		tags[Tag{"refusal", s.DenialID}] = true
		for _, v := range s.Violations {
			tags[tagRuleIn(s.Cluster, v.Rule)] = true
		}
		tags[TagOpenIn(s.Cluster)] = tags[TagOpenIn(s.Cluster)] || s.Ended == nil
		if s.Ended == nil && s.Unit != nil && s.Kind == api.SightingApply {
			tags[TagOpenUnit(s.UnitCluster(), *s.Unit)] = true
			stopsUnit := Tag{tagRefusedUnitIn, s.UnitCluster()}
			tags[stopsUnit] = tags[stopsUnit] || s.Unenforced == nil
		}
	}
	tags[TagProposals(d.Attribution.Repository)] = d.AwaitsProposal() || d.Proposal != nil && d.Proposal.State == api.ProposalOpen
	if commit := d.Attribution.Commit; commit != nil {
		tags[TagCommit(d.Attribution.Repository, commit.ID)], tags[Tag{"author", commit.Pusher}] = true, true
		if pull := commit.Pull; pull != nil {
			tags[TagPull(d.Attribution.Repository, pull.Number)], tags[Tag{"author", pull.Author}] = true, true
		}
	}
	return tags
}

const recordFields = `body, due, attempts, lane, told`

func (q Queries) records(ctx context.Context, where string, args ...any) ([]Record, error) {
	return selectAll(ctx, q, recordColumns, `SELECT `+recordFields+` FROM denials WHERE `+where, args...)
}

func recordColumns(r *Record) []any {
	return []any{jsonColumn{&r.Denial}, timeColumn{&r.Due}, &r.Attempts, &r.Lane, &r.Told}
}

const tagged = `id IN (SELECT denial FROM denial_tags WHERE name = $%d AND value = $%d)`

// Record returns the record with that id.
func (q Queries) Record(ctx context.Context, id string) (Record, error) {
	return selectOne(ctx, q, recordColumns, `SELECT `+recordFields+` FROM denials WHERE id = $1`, id)
}

// RecordsTagged returns the records that have a tag, oldest first.
func (q Queries) RecordsTagged(ctx context.Context, tag Tag) ([]Record, error) {
	return q.records(ctx, fmt.Sprintf(tagged, 1, 2)+` ORDER BY opened, id`, tag.name, indexed(tag.value))
}

// CountTagged counts the records that have a tag.
func (q Queries) CountTagged(ctx context.Context, tag Tag) (int, error) {
	return selectOne(ctx, q, only[int], `SELECT COUNT(*) FROM denial_tags WHERE name = $1 AND value = $2`, tag.name, indexed(tag.value))
}

// RecordsOf returns an object's records that are open or have had news since a time, oldest first.
func (q Queries) RecordsOf(ctx context.Context, object bundles.ObjectRef, since time.Time) ([]Record, error) {
	return q.records(ctx, `object = $1 AND (state = $2 OR last_news >= $3) ORDER BY opened, id`, indexed(object.String()), api.DenialOpen, since)
}

// RecordLanes lists the lanes in which a record is due.
func (q Queries) RecordLanes(ctx context.Context, now time.Time) ([]string, error) {
	return selectAll(ctx, q, only[string], `SELECT DISTINCT lane FROM denials WHERE due > 0 AND due <= $1`, now)
}

// DueRecords returns the records of a lane that are due. Refusals go first.
func (q Queries) DueRecords(ctx context.Context, lane string, now time.Time, limit int) ([]Record, error) {
	return q.records(ctx, `lane = $1 AND due > 0 AND due <= $2 ORDER BY severity <> $3, opened, id LIMIT $4`, lane, now, api.SeverityRefused, limit)
}

// UpdateDenials is [Store.Update] under the lock that any change to records or the outbox needs.
func (s *Store) UpdateDenials(ctx context.Context, change func(tx *Tx) error) error {
	return s.Update(ctx, func(tx *Tx) error {
		if err := tx.Lock(ctx, "denials"); err != nil {
			return err
		}
		return change(tx)
	})
}

// PutRecord stores a record, new or changed.
func (tx *Tx) PutRecord(ctx context.Context, r Record) error {
	var resolved time.Time
	if r.Resolution != nil {
		resolved = r.Resolution.Time
	}
	lastNews := r.LastSeen
	if resolved.After(lastNews) {
		lastNews = resolved
	}
	if _, err := tx.exec(ctx, `INSERT INTO denials (id, state, severity, cause, object, opened, last_news, `+recordFields+`, resolved, index_version)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14) ON CONFLICT (id) DO UPDATE SET
		state = $2, severity = $3, cause = $4, opened = $6, last_news = $7, body = $8, due = $9, attempts = $10, lane = $11, told = $12,
		resolved = $13, index_version = $14`,
		r.ID, r.State, r.Severity, r.Attribution.Cause, indexed(r.Object.String()), r.Opened, lastNews, jsonColumn{r.Denial}, r.Due, r.Attempts, r.Lane, r.Told,
		resolved, indexVersion); err != nil {
		return err
	}
	if err := tx.retag(ctx, r.Denial); err != nil || r.Due.IsZero() {
		return err
	}
	return tx.notify(ctx, TopicDenials)
}

func (tx *Tx) retag(ctx context.Context, d api.Denial) error {
	if _, err := tx.exec(ctx, `DELETE FROM denial_tags WHERE denial = $1`, d.ID); err != nil {
		return err
	}
	var rows []string
	args := []any{d.ID}
	for tag, has := range tagsOf(d) {
		if has && tag.value != "" {
			args = append(args, tag.name, indexed(tag.value))
			rows = append(rows, fmt.Sprintf("($1, $%d, $%d)", len(args)-1, len(args)))
		}
	}
	_, err := tx.exec(ctx, `INSERT INTO denial_tags (denial, name, value) VALUES `+strings.Join(rows, ", ")+` ON CONFLICT DO NOTHING`, args...)
	return err
}

// DeleteRecord removes a record.
func (tx *Tx) DeleteRecord(ctx context.Context, id string) error {
	_, err := tx.exec(ctx, `DELETE FROM denials WHERE id = $1`, id)
	return err
}

// PruneDenials removes the resolved records, and the states of units, of which nothing was heard since a time.
func (tx *Tx) PruneDenials(ctx context.Context, before time.Time) error {
	if _, err := tx.exec(ctx, `DELETE FROM units WHERE updated < $1`, before); err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `DELETE FROM denials WHERE state = $1 AND last_news < $2`, api.DenialResolved, before); err != nil {
		return err
	}
	if err := tx.pruneHolds(ctx, before); err != nil {
		return err
	}
	if err := tx.pruneExpiries(ctx, before); err != nil {
		return err
	}
	return tx.pruneDeliveries(ctx, before)
}

// Denial returns one denial in full, by its own id or, failing that, the newest with that id in a refusal.
// Capitals, and the spaces and punctuation that are copied along with an id, make no difference.
func (q Queries) Denial(ctx context.Context, id string) (api.Denial, error) {
	if words := searchWords(id); len(words) == 1 {
		id = words[0]
	}
	r, err := q.Record(ctx, id)
	if errors.Is(err, ErrNotFound) {
		r, err = selectOne(ctx, q, recordColumns,
			`SELECT `+recordFields+` FROM denials WHERE `+fmt.Sprintf(tagged, 1, 2)+` ORDER BY opened DESC, id LIMIT 1`, "refusal", indexed(id))
	}
	if err != nil {
		return api.Denial{}, err
	}
	r.Undelivered, err = selectAll(ctx, q, func(d *api.Delivery) []any {
		return []any{&d.ID, &d.Target, &d.Attempts, timeColumn{&d.Next}, &d.Error}
	},
		`SELECT id, target, attempts, due, error FROM outbox JOIN outbox_denials ON delivery = id WHERE denial = $1 ORDER BY serial`, r.ID)
	return r.Denial, err
}

// OpenByTeam counts the open denials of each team that has any, by team name.
func (q Queries) OpenByTeam(ctx context.Context) ([]api.TeamDenials, error) {
	return selectAll(ctx, q, func(t *api.TeamDenials) []any { return []any{&t.Team, &t.Refused, &t.Warnings, timeColumn{&t.Oldest}} },
		`SELECT value, COUNT(CASE WHEN severity = $1 THEN 1 END), COUNT(CASE WHEN severity <> $1 THEN 1 END), MIN(opened)
		FROM denials JOIN denial_tags ON denial = id WHERE name = 'team' AND state = $2 GROUP BY value ORDER BY value`,
		api.SeverityRefused, api.DenialOpen)
}
