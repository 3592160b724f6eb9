package web

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

type rulesView struct {
	// Release is zero if there is none yet.
	Release  api.Release
	Channels []api.Release
	Cluster  []countedRule
	Forge    []countedRule
	// Others have denials and are not in the release: they are another gate's, or were removed.
	Others   []countedRule
	Excluded []string
}

// countedRule is a rule and its denials. For a rule outside the release only the ID is known.
type countedRule struct {
	report.StatedRule
	Denials store.Counts
	Address string
}

// ruleAddress gives the page of a rule, as a channel sets it.
func ruleAddress(rule, channel string) string {
	query := url.Values{}
	if channel != "" && channel != bundles.DefaultChannel {
		query.Set("channel", channel)
	}
	return withQuery("/rules/"+url.PathEscape(rule), query)
}

func (p *Pages) rules(c echo.Context) (page, error) {
	view, err := p.countedRules(c.Request().Context(), c.QueryParam("channel"))
	if channel := c.QueryParam("channel"); err == nil && channel != "" && view.Release.Channel != channel {
		err = httpapi.Errorf(http.StatusNotFound, "That channel has no release.")
	}
	return page{Title: "Rules", Tab: "rules", template: "rules", Rules: view}, err
}

// countedRules reads a channel's newest release, or another channel's if that one has none.
func (p *Pages) countedRules(ctx context.Context, channel string) (view rulesView, err error) {
	if view.Channels, err = p.db.Heads(ctx); err != nil {
		return view, err
	}
	var stated report.Statement
	if len(view.Channels) > 0 {
		i := slices.IndexFunc(view.Channels, func(r api.Release) bool { return r.Channel == cmp.Or(channel, bundles.DefaultChannel) })
		view.Release = view.Channels[max(i, 0)]
		both, err := p.open(ctx, view.Release)
		if err != nil {
			return view, err
		}
		stated = report.State(time.Now(), both...)
	}
	counts, err := p.db.CountsBy(ctx, "rule", api.DenialFilter{})
	for _, rule := range stated.Rules {
		counted := countedRule{StatedRule: rule, Address: ruleAddress(rule.ID, view.Release.Channel)}
		if rule.Gate == bundles.GateForge {
			view.Forge = append(view.Forge, counted)
			continue
		}
		if i := slices.IndexFunc(counts, func(c store.Counts) bool { return c.Name == rule.ID }); i >= 0 {
			counted.Denials = counts[i]
			counts = slices.Delete(counts, i, i+1)
		}
		view.Cluster = append(view.Cluster, counted)
	}
	for _, count := range counts {
		view.Others = append(view.Others, countedRule{report.StatedRule{ID: count.Name}, count, ruleAddress(count.Name, view.Release.Channel)})
	}
	view.Excluded = stated.Excluded
	return view, err
}

type ruleView struct {
	countedRule
	Release api.Release
	Chart   chart
	Open    []api.Denial
}

// Partial reports whether there are more open denials than the page lists.
func (v ruleView) Partial() bool { return v.Denials.Refused+v.Denials.Warnings > len(v.Open) }

func (p *Pages) rule(c echo.Context) (page, error) {
	ctx, id := c.Request().Context(), pathParameter(c, "rule")
	all, err := p.countedRules(ctx, c.QueryParam("channel"))
	if err != nil {
		return page{}, err
	}
	rules := slices.Concat(all.Cluster, all.Forge, all.Others)
	i := slices.IndexFunc(rules, func(r countedRule) bool { return r.ID == id })
	if i < 0 {
		return page{}, httpapi.Errorf(http.StatusNotFound, "The policy has no such rule, and no denial names it.")
	}
	view, filter := ruleView{countedRule: rules[i], Release: all.Release}, api.DenialFilter{Rule: id}
	if view.Chart, err = p.chart(ctx, filter, lastMonth.upTo(time.Now())); err != nil {
		return page{}, err
	}
	view.Open, err = p.mostUrgent(ctx, filter)
	return page{Title: "Rule " + id, Tab: "rules", template: "rule", Rule: view}, err
}
