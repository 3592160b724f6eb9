package web

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

const (
	day             = 24 * time.Hour
	periodParameter = "period"
	// maxBreakdown bounds the rows of a table in which each row has a chart.
	maxBreakdown = 50
)

// periodChoice is a stretch of time that ends with the present hour or day, in UTC.
type periodChoice struct {
	name, text string
	step       time.Duration
	steps      int
}

var (
	lastMonth = periodChoice{"30d", "30 days", day, 30}
	periods   = []periodChoice{{"24h", "24 hours", time.Hour, 24}, {"7d", "7 days", day, 7}, lastMonth, {"90d", "90 days", day, 90}}
)

func (c periodChoice) upTo(now time.Time) store.Period {
	return store.Period{Start: now.Truncate(c.step).Add(-c.step * time.Duration(c.steps-1)), Step: c.step, Steps: c.steps}
}

type trendsView struct {
	Filters    filters
	Periods    []choice
	Chart      chart
	Breakdowns []breakdown
	Denials    string // The address of the list of these denials.
}

// breakdown is the table of all rules, or of all teams.
type breakdown struct {
	By   string
	Rows []breakdownRow
	More int // How many rows were left out.
}

type breakdownRow struct {
	Name  string
	Chart chart
	Open  int
	// Trends and OpenDenials are the addresses of this row's own chart and of its open denials.
	Trends, OpenDenials string
}

func (p *Pages) trends(c echo.Context) (page, error) {
	ctx := c.Request().Context()
	asked, err := api.ParseDenialFilter(c.QueryParams())
	if err != nil {
		return page{}, httpapi.Refuse(http.StatusBadRequest, err)
	}
	chosen := slices.IndexFunc(periods, func(choice periodChoice) bool {
		return choice.name == cmp.Or(c.QueryParam(periodParameter), lastMonth.name)
	})
	if chosen < 0 {
		return page{}, diag.WithHint(httpapi.Errorf(http.StatusBadRequest, "There is no such period."), "It is 24h, 7d, 30d or 90d.")
	}
	filter := api.DenialFilter{Severity: asked.Severity, Team: asked.Team, Cluster: asked.Cluster, Rule: asked.Rule}
	period, query := periods[chosen].upTo(time.Now()), with(filter.Query(), periodParameter, periods[chosen].name)
	view := trendsView{Denials: withQuery("/denials", filter.Query())}
	for i, offered := range periods {
		view.Periods = append(view.Periods, choice{offered.text, withQuery("/trends", with(query, periodParameter, offered.name)), i == chosen})
	}
	if view.Chart, err = p.chart(ctx, filter, period); err != nil {
		return page{}, err
	}
	for _, by := range []string{"rule", "team"} {
		table, err := p.breakdown(ctx, by, filter, period, query)
		if err != nil {
			return page{}, err
		}
		view.Breakdowns = append(view.Breakdowns, table)
	}
	view.Filters, err = p.filters(ctx, "/trends", query, "rule", "team", "cluster", "severity")
	return page{Title: "Trends", Tab: "trends", template: "trends", Trends: view}, err
}

func (p *Pages) chart(ctx context.Context, filter api.DenialFilter, period store.Period) (chart, error) {
	activity, err := p.db.ActivityBy(ctx, "", filter, period)
	return newChart(activity[""], period), err
}

// breakdown lists the rules or teams that have open denials or had activity in the period, the busiest first.
func (p *Pages) breakdown(ctx context.Context, by string, filter api.DenialFilter, period store.Period, query url.Values) (breakdown, error) {
	table := breakdown{By: by}
	counts, err := p.db.CountsBy(ctx, by, filter)
	if err != nil {
		return table, err
	}
	activity, err := p.db.ActivityBy(ctx, by, filter, period)
	for _, count := range counts {
		row := breakdownRow{
			Name: textOf(by, count.Name), Chart: newChart(activity[count.Name], period), Open: count.Refused + count.Warnings,
			Trends:      withQuery("/trends", with(query, by, count.Name)),
			OpenDenials: withQuery("/denials", with(with(filter.Query(), by, count.Name), "state", string(api.DenialOpen))),
		}
		// A denial with two rules matches a filter on one, and a row for the other would count only a part of its denials.
		otherThanChosen := query.Has(by) && !strings.EqualFold(query.Get(by), count.Name)
		if !otherThanChosen && row.Open+row.Chart.Opened+row.Chart.Resolved > 0 {
			table.Rows = append(table.Rows, row)
		}
	}
	slices.SortStableFunc(table.Rows, func(a, b breakdownRow) int { return cmp.Compare(b.Chart.Opened, a.Chart.Opened) })
	table.More = max(0, len(table.Rows)-maxBreakdown)
	table.Rows = table.Rows[:len(table.Rows)-table.More]
	// The rows share a scale, so that they can be compared.
	most := 0
	for _, row := range table.Rows {
		most = max(most, row.Chart.Most)
	}
	for i := range table.Rows {
		table.Rows[i].Chart.Most = most
	}
	return table, err
}

// with returns a copy of the query with one parameter set.
func with(query url.Values, name, value string) url.Values {
	changed := maps.Clone(query)
	changed.Set(name, value)
	return changed
}
