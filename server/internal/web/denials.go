package web

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

const (
	perSection = 10
	pageSize   = httpapi.DefaultLimit
)

type teamView struct {
	api.TeamDenials
	Denials []api.Denial
	All     string // The address of the whole list, if Denials is only its start.
}

func (p *Pages) teams(c echo.Context) (page, error) {
	ctx := c.Request().Context()
	teams, err := p.db.OpenByTeam(ctx)
	if err != nil {
		return page{}, err
	}
	slices.SortStableFunc(teams, func(a, b api.TeamDenials) int { return cmp.Compare(b.Refused, a.Refused) })
	views := make([]teamView, len(teams))
	for i, team := range teams {
		views[i].TeamDenials = team
		filter := api.DenialFilter{State: api.DenialOpen, Team: team.Team}
		if team.Refused+team.Warnings > perSection {
			views[i].All = withQuery("/denials", filter.Query())
		}
		if views[i].Denials, err = p.mostUrgent(ctx, filter); err != nil {
			return page{}, err
		}
	}
	return page{Title: "Open denials", Tab: "teams", template: "teams", Teams: views}, nil
}

// mostUrgent returns the newest open denials that match a filter, with the refusals first.
func (p *Pages) mostUrgent(ctx context.Context, filter api.DenialFilter) (denials []api.Denial, err error) {
	filter.State = api.DenialOpen
	for _, filter.Severity = range []api.Severity{api.SeverityRefused, api.SeverityWarning} {
		list, err := p.db.BriefDenials(ctx, filter, perSection-len(denials))
		if err != nil {
			return nil, err
		}
		denials = append(denials, list.Denials...)
	}
	return denials, nil
}

type listView struct {
	api.DenialList
	Filters filters
	// First and Last are the positions of this page's denials in the whole list, from 1.
	First, Last int
	// These are addresses, and empty where there is nowhere to go.
	Newer, Older, Trends string
}

func (p *Pages) denials(c echo.Context) (page, error) {
	ctx := c.Request().Context()
	filter, err := api.ParseDenialFilter(c.QueryParams())
	if err != nil {
		return page{}, httpapi.Refuse(http.StatusBadRequest, err)
	}
	var view listView
	if view.DenialList, err = p.db.BriefDenials(ctx, filter, pageSize); err != nil {
		return page{}, err
	}
	at := func(offset int) string {
		moved := filter
		moved.Offset = offset
		return withQuery("/denials", moved.Query())
	}
	switch fromSearchBox := filter.Search != "" && len(c.QueryParams()) == 1; {
	case fromSearchBox && len(view.Denials) == 1:
		return page{redirect: "/denials/" + view.Denials[0].ID}, nil
	case filter.Offset > 0 && filter.Offset >= view.Total: // The list has shrunk since the link was made.
		return page{redirect: at(max(0, view.Total-1) / pageSize * pageSize)}, nil
	}
	view.First, view.Last = filter.Offset+1, filter.Offset+len(view.Denials)
	if filter.Offset > 0 {
		view.Newer = at(max(0, filter.Offset-pageSize))
	}
	if view.Last < view.Total {
		view.Older = at(view.Last)
	}
	filter.Offset = 0
	view.Trends = withQuery("/trends", api.DenialFilter{Team: filter.Team, Rule: filter.Rule, Cluster: filter.Cluster, Severity: filter.Severity}.Query())
	view.Filters, err = p.filters(ctx, "/denials", filter.Query(), "state", "severity", "cause", "team", "cluster", "rule", "namespace", "author")
	return page{Title: "Denials", Tab: "denials", template: "denials", List: view}, err
}

func (p *Pages) denial(c echo.Context) (page, error) {
	denial, err := p.db.Denial(c.Request().Context(), pathParameter(c, "id"))
	if errors.Is(err, store.ErrNotFound) {
		err = diag.WithHint(httpapi.Errorf(http.StatusNotFound, "There is no such record."),
			"Search for the object's name: reports of one denial are joined under one id, and resolved denials are pruned after their retention.")
	}
	return page{Title: denial.Object.String(), Tab: "denials", template: "denial", Denial: denial}, err
}

// sighted says in a few words what a cluster did.
func sighted(s api.Sighting) string {
	switch s.Kind {
	case api.SightingApply:
		return "refused the reconciler"
	case api.SightingController:
		return "refused what the workload makes"
	case api.SightingDirect:
		return "refused a direct write"
	case api.SightingStored:
	}
	return "holds it, with a finding"
}

// channelOf gives the channel that the first cluster to report a denial follows.
func channelOf(d api.Denial) string {
	if len(d.Sightings) == 0 {
		return ""
	}
	return d.Sightings[0].Policy.Channel
}

func (p *Pages) deadLetters(c echo.Context) (page, error) {
	letters, err := p.db.DeadLetters(c.Request().Context(), 4*pageSize)
	return page{Title: "Dead letters", template: "dead-letters", DeadLetters: letters}, err
}
