package web

import (
	"context"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/remit/remit/internal/api"
)

// filterForm is the form above a list, and the filters that the list was made with.
type filterForm struct {
	Path   string
	Fields []filterField
	// Hidden carries the parameters that have no field, so that filtering keeps them.
	Hidden []filterField
	Active []activeFilter
}

type filterField struct {
	Name, Value string
	Choices     []choice
}

type choice struct{ Value, Text string }

type activeFilter struct {
	Name, Text string
	// Without is the address of the same page without this filter.
	Without string
	// Unknown says that no denial has this value, whatever the other filters are.
	Unknown bool
}

// filterForm has a field for each of the names, set as the query says.
func (p *Pages) filterForm(ctx context.Context, path string, query url.Values, names ...string) (filterForm, error) {
	form := filterForm{Path: path}
	activate := func(name, text string, unknown bool) {
		others := maps.Clone(query)
		others.Del(name)
		form.Active = append(form.Active, activeFilter{Name: name, Text: text, Without: withQuery(path, others), Unknown: unknown})
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if !slices.Contains(names, name) {
			form.Hidden = append(form.Hidden, filterField{Name: name, Value: query.Get(name)})
			if name != periodParameter {
				activate(name, query.Get(name), false)
			}
		}
	}
	for _, name := range names {
		values, err := p.choices(ctx, name)
		if err != nil {
			return form, err
		}
		field := filterField{Name: name, Value: query.Get(name)}
		if field.Value != "" {
			known := slices.IndexFunc(values, func(value string) bool { return strings.EqualFold(value, field.Value) })
			if known < 0 {
				values = append(values, field.Value)
			} else {
				field.Value = values[known]
			}
			activate(name, textOf(name, field.Value), known < 0)
		}
		for _, value := range values {
			field.Choices = append(field.Choices, choice{value, textOf(name, value)})
		}
		form.Fields = append(form.Fields, field)
	}
	return form, nil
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
