package forgetest

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/remit/remit/internal/forge"
)

// proposal serves the opening of a pull request. The names are those that the forge gives the fields.
func (f *Fake) proposal(source, target, body string, describe func(*pull) object) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		var fields object
		_ = json.NewDecoder(r.Body).Decode(&fields) // What is missing is refused below.
		text := func(name string) string { value, _ := fields[name].(string); return value }
		from, to, title := text(source), text(target), text("title")
		switch {
		case f.tips[from] == "" || f.tips[to] == "" || title == "" || utf8.RuneCountInString(title) > 255:
			refuse(w, http.StatusUnprocessableEntity, "Validation Failed")
		case slices.ContainsFunc(f.pulls, func(p *pull) bool { return p.open() && p.source == from && p.target == to }):
			refuse(w, http.StatusConflict, "A pull request already exists for "+from)
		default:
			p := &pull{
				number: len(f.pulls) + 1, author: f.account(Bot), source: from, target: to, title: title, body: text(body),
				heads: []push{{after: f.tips[from], at: f.tick()}}, updated: f.clock,
			}
			f.pulls = append(f.pulls, p)
			reply(w, http.StatusCreated, describe(p))
		}
	}
}

// closing serves an update of a pull request, which closes it if the field has that value.
func (f *Fake) closing(field, value string, describe func(*pull) object) http.HandlerFunc {
	return f.withPull(func(w http.ResponseWriter, r *http.Request, p *pull) {
		var fields object
		if json.NewDecoder(r.Body).Decode(&fields) == nil && fields[field] == value {
			p.closed, p.updated = true, f.tick()
		}
		reply(w, http.StatusOK, describe(p))
	})
}

func (c contract) proposals() {
	head := c.Push(Bot, "remit/fix-1")
	proposal := forge.Proposal{Source: "remit/fix-1", Target: "main", Title: "Fix " + strings.Repeat("é", 300), Body: "It is *refused*."}
	opened, err := c.client.Propose(c.Context(), proposal)
	c.ok(err)
	read, err := c.client.Pull(c.Context(), opened.Number)
	c.ok(err)
	for _, pull := range []forge.Pull{opened, read} {
		c.equal("the pull request", []any{pull.Author, pull.Source.Name, pull.Target, pull.Head, pull.Closed, pull.Body, strings.HasPrefix(pull.Title, "Fix é")},
			"["+Bot+" remit/fix-1 main "+head+" false It is *refused*. true]")
	}
	if _, err := c.client.Propose(c.Context(), proposal); err == nil {
		c.Error("a second pull request was opened from the same branch")
	}
	c.ok(c.client.ClosePull(c.Context(), opened.Number))
	read, err = c.client.Pull(c.Context(), opened.Number)
	c.ok(err)
	c.equal("closed, and merged", []bool{read.Closed, read.Merged()}, "[true false]")
}
