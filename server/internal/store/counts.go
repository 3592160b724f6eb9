package store

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
)

// Counts says how the denials of one rule or team stand.
type Counts struct {
	Name string
	// Refused and Warnings count the open ones.
	Refused, Warnings, Resolved int
}

// CountsBy counts the denials that match a filter, for each "rule" or each "team" that has any.
func (q Queries) CountsBy(ctx context.Context, tag string, filter api.DenialFilter) ([]Counts, error) {
	if filter == (api.DenialFilter{}) {
		return q.keptCounts(ctx, tag)
	}
	where := matching(filter)
	query := fmt.Sprintf(`SELECT value, COUNT(CASE WHEN state = %[1]s AND severity = %[2]s THEN 1 END),
		COUNT(CASE WHEN state = %[1]s AND severity <> %[2]s THEN 1 END), COUNT(CASE WHEN state <> %[1]s THEN 1 END)
		FROM denials JOIN denial_facets ON denial = id WHERE name = %[3]s AND %[4]s GROUP BY value ORDER BY 2 DESC, 3 DESC, 4 DESC, value`,
		where.arg(api.DenialOpen), where.arg(api.SeverityRefused), where.arg(tag), where)
	return selectAll(ctx, q, func(c *Counts) []any { return []any{&c.Name, &c.Refused, &c.Warnings, &c.Resolved} }, query, where.args...)
}

// keptCounts is [Queries.CountsBy] for all denials, from the counts that are kept as they change.
func (q Queries) keptCounts(ctx context.Context, facet string) ([]Counts, error) {
	return selectAll(ctx, q, func(c *Counts) []any { return []any{&c.Name, &c.Refused, &c.Warnings, &c.Resolved} },
		`SELECT value, CAST(SUM(CASE WHEN bucket LIKE 'open refused %' THEN denials ELSE 0 END) AS BIGINT),
		CAST(SUM(CASE WHEN bucket LIKE 'open warning %' THEN denials ELSE 0 END) AS BIGINT), CAST(SUM(CASE WHEN bucket LIKE 'resolved %' THEN denials ELSE 0 END) AS BIGINT)
		FROM denial_counts WHERE name = $1 GROUP BY value ORDER BY 2 DESC, 3 DESC, 4 DESC, value`, facet)
}

// OpenByTeam counts the open denials of each team that has any, by team name.
func (q Queries) OpenByTeam(ctx context.Context) (teams []api.TeamDenials, err error) {
	counts, err := q.keptCounts(ctx, "team")
	for _, c := range counts {
		if c.Refused+c.Warnings > 0 {
			teams = append(teams, api.TeamDenials{Team: c.Name, Refused: c.Refused, Warnings: c.Warnings})
		}
	}
	slices.SortFunc(teams, func(a, b api.TeamDenials) int { return strings.Compare(a.Team, b.Team) })
	return teams, err
}

// Period is a stretch of time in equal steps.
type Period struct {
	Start time.Time
	Step  time.Duration
	Steps int
}

// Activity counts the denials that were opened, and those that were resolved, in each step of a [Period].
type Activity struct{ Opened, Resolved []int }

// NoActivity returns an activity of all zeros.
func (p Period) NoActivity() Activity { return Activity{make([]int, p.Steps), make([]int, p.Steps)} }

// ActivityBy gives the activity of the denials that match a filter, for each "rule" or each "team"
// that had any. Without a tag it counts each denial once, under the name "".
func (q Queries) ActivityBy(ctx context.Context, tag string, filter api.DenialFilter, period Period) (map[string]Activity, error) {
	type count struct {
		name          string
		step, denials int
	}
	all := map[string]Activity{}
	for _, column := range []string{"denials.opened", "resolved"} {
		where, group, from := matching(filter), "''", "denials"
		if tag != "" {
			group, from = "value", "denials JOIN denial_facets ON denial = id AND name = "+where.arg(tag)
		}
		start, end := where.arg(period.Start), where.arg(period.Start.Add(period.Step*time.Duration(period.Steps)))
		query := fmt.Sprintf(`SELECT %[1]s, (%[2]s - %[3]s) / %[4]s, COUNT(*) FROM %[5]s WHERE %[2]s >= %[3]s AND %[2]s < %[6]s AND %[7]s GROUP BY 1, 2`,
			group, column, start, where.arg(period.Step.Milliseconds()), from, end, where)
		counts, err := selectAll(ctx, q, func(c *count) []any { return []any{&c.name, &c.step, &c.denials} }, query, where.args...)
		if err != nil {
			return nil, err
		}
		for _, c := range counts {
			if _, seen := all[c.name]; !seen {
				all[c.name] = period.NoActivity()
			}
			if column != "resolved" {
				all[c.name].Opened[c.step] = c.denials
			} else {
				all[c.name].Resolved[c.step] = c.denials
			}
		}
	}
	return all, nil
}
