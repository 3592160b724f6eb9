// Package web serves the pages that show denials, rules, releases and the fleet.
//
// They are plain HTML with one style sheet. They run no script and load nothing
// from elsewhere, and their Content-Security-Policy holds them to that.
package web

import (
	"bytes"
	"embed"
	"errors"
	"fmt"
	"html/template"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
)

var (
	//go:embed templates
	templateFiles embed.FS
	//go:embed style.css
	style []byte
)

const contentPolicy = "default-src 'none'; style-src 'self'; img-src data:; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Pages renders what is in a database.
type Pages struct {
	db        *store.Store
	releases  *release.Archive
	templates *template.Template
}

// New returns the pages.
func New(db *store.Store, releases *release.Archive) *Pages {
	functions := template.FuncMap{
		"age":   func(t time.Time) string { return report.Age(time.Since(t)) },
		"utc":   func(t time.Time) string { return t.UTC().Format(time.DateTime) + " UTC" },
		"short": func(digest string) string { return fmt.Sprintf("%.12s", digest) },
		"join":  func(items []string) string { return strings.Join(items, ", ") },
		"team":  teamName,
		"count": report.Count, "standing": notice.Standing, "cause": notice.ShortCause, "undelivered": notice.Undelivered,
		"violation": notice.Violation, "where": notice.Where, "why": notice.Why, "next": notice.Next, "ending": notice.Ending,
	}
	return &Pages{db: db, releases: releases, templates: template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))}
}

func teamName(team string) string {
	if team == api.NoTeam {
		return "No team"
	}
	return team
}

// Routes returns a route for each page.
func (p *Pages) Routes() []httpapi.Route {
	routes := []httpapi.Route{{Method: http.MethodGet, Path: "/style.css", Access: httpapi.Open, Handle: func(c echo.Context) error {
		return c.Blob(http.StatusOK, "text/css; charset=utf-8", style)
	}}}
	for path, load := range map[string]func(echo.Context) (page, error){
		"/": p.teams, "/denials": p.denials, "/denials/:id": p.denial, "/rules": p.rules,
		"/releases": p.history, "/releases/:channel/:sequence": p.release, "/fleet": p.fleet,
	} {
		routes = append(routes, httpapi.Route{Method: http.MethodGet, Path: path, Access: httpapi.Read, Handle: p.show(load)})
	}
	return routes
}

// page names a template and holds its data, in the field for that template.
type page struct {
	Title, Tab string
	template   string

	Teams   []teamView
	List    listView
	Denial  api.Denial
	Rules   rulesView
	History historyView
	Release releaseView
	Fleet   api.Fleet
	Error   *api.Error
}

func (p *Pages) show(load func(echo.Context) (page, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		loaded, err := load(c)
		status := http.StatusOK
		if errors.Is(err, store.ErrNotFound) {
			err = diag.WithHint(httpapi.Errorf(http.StatusNotFound, "There is no such record."), "Resolved denials are pruned after their retention.")
		}
		if refusal, ok := errors.AsType[*api.Error](err); ok {
			status = refusal.Status
			loaded = page{Title: http.StatusText(status), template: "error", Error: &api.Error{Message: refusal.Message, Hint: diag.Hint(err) + refusal.Hint}}
		} else if err != nil {
			return err
		}
		var out bytes.Buffer
		if err := p.templates.ExecuteTemplate(&out, loaded.template, loaded); err != nil {
			return err
		}
		header := c.Response().Header()
		header.Set("Content-Security-Policy", contentPolicy)
		header.Set("Referrer-Policy", "no-referrer")
		header.Set("Cache-Control", "no-store")
		return c.HTMLBlob(status, out.Bytes())
	}
}

func (p *Pages) fleet(c echo.Context) (page, error) {
	survey, err := fleet.Survey(c.Request().Context(), p.db, time.Now(), api.DefaultStaleAfter)
	return page{Title: "Fleet", Tab: "fleet", template: "fleet", Fleet: survey}, err
}

func withQuery(path string, query url.Values) string { return path + "?" + query.Encode() }
