package web

import (
	"cmp"
	"net/http"
	"slices"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/httpapi"
)

const perTeam = 10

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
		if team.Refused+team.Warnings > perTeam {
			views[i].All = withQuery("/denials", filter.Query())
		}
		for _, filter.Severity = range []api.Severity{api.SeverityRefused, api.SeverityWarning} {
			list, err := p.db.Denials(ctx, filter, perTeam-len(views[i].Denials))
			if err != nil {
				return page{}, err
			}
			views[i].Denials = append(views[i].Denials, list.Denials...)
		}
	}
	return page{Title: "Open denials", Tab: "teams", template: "teams", Teams: views}, nil
}

type listView struct {
	api.DenialList
	Filter api.DenialFilter
	Older  string
}

func (p *Pages) denials(c echo.Context) (page, error) {
	filter, err := api.ParseDenialFilter(c.QueryParams())
	if err != nil {
		return page{}, httpapi.Refuse(http.StatusBadRequest, err)
	}
	view := listView{Filter: filter}
	view.DenialList, err = p.db.Denials(c.Request().Context(), filter, httpapi.DefaultLimit)
	if filter.Offset += len(view.Denials); filter.Offset < view.Total {
		view.Older = withQuery("/denials", filter.Query())
	}
	return page{Title: "All denials", Tab: "denials", template: "denials", List: view}, err
}

func (p *Pages) denial(c echo.Context) (page, error) {
	denial, err := p.db.Denial(c.Request().Context(), c.Param("id"))
	return page{Title: denial.Object.String(), Tab: "denials", template: "denial", Denial: denial}, err
}
