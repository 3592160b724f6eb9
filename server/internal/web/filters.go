package web

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
)

// filters offers the choices above a list, and shows those that the list was made with. Each choice
// is a link. A form would show what was last picked after Back, and not what the list is of.
type filters struct {
	Path   string
	Menus  []menu
	Active []activeFilter
}

type menu struct {
	Name    string
	Choices []choice
}

type choice struct {
	Text, Address string
	Chosen        bool
}

type activeFilter struct {
	Name, Text string
	// Without is the address of the same page without this filter.
	Without string
	// Unknown says that no denial has this value, whatever the other filters are.
	Unknown bool
}

// filters has a menu for each of the names, set as the query says.
func (p *Pages) filters(ctx context.Context, path string, query url.Values, names ...string) (filters, error) {
	all := filters{Path: path}
	activate := func(name, text string, unknown bool) {
		others := maps.Clone(query)
		others.Del(name)
		all.Active = append(all.Active, activeFilter{Name: name, Text: text, Without: withQuery(path, others), Unknown: unknown})
	}
	for _, name := range []string{"search", "since"} {
		if query.Has(name) {
			activate(name, query.Get(name), false)
		}
	}
	for _, name := range names {
		values, err := p.choices(ctx, name)
		if err != nil {
			return all, err
		}
		chosen := slices.IndexFunc(values, func(value string) bool { return strings.EqualFold(value, query.Get(name)) })
		if chosen >= 0 {
			activate(name, textOf(name, values[chosen]), false)
		} else if query.Has(name) {
			activate(name, textOf(name, query.Get(name)), true)
		}
		m := menu{Name: name}
		for i, value := range values {
			m.Choices = append(m.Choices, choice{textOf(name, value), withQuery(path, with(query, name, value)), i == chosen})
		}
		all.Menus = append(all.Menus, m)
	}
	return all, nil
}

func (p *Pages) choices(ctx context.Context, name string) (values []string, err error) {
	switch name {
	case "state":
		return []string{string(api.DenialOpen), string(api.DenialResolved)}, nil
	case "severity":
		return []string{string(api.SeverityRefused), string(api.SeverityWarning)}, nil
	case "cause":
		for _, cause := range api.Causes {
			values = append(values, string(cause))
		}
		return values, nil
	}
	return p.db.FilterValues(ctx, name)
}

func textOf(name, value string) string {
	if name == "team" {
		return teamName(value)
	}
	return value
}
