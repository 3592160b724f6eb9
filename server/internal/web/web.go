// Package web serves the pages that show denials, their trends, rules, releases and the fleet.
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
	"slices"
	"strings"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/rollout"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/gate"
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
	// Gate, if it is set before the pages are served, has its standing shown.
	Gate *gate.Service
	// SignIn, if it is set before the routes are asked for, lets people sign in.
	SignIn *auth.SignIn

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
		"team":  teamName, "ruleAddress": ruleAddress, "channelOf": channelOf, "sighted": sighted, "tally": rollout.Tally,
		"count": report.Count, "standing": notice.Standing, "cause": notice.ShortCause, "undelivered": notice.Undelivered,
		"violation": notice.Violation, "where": notice.Where, "why": notice.Why, "lead": notice.Lead,
		"subject": subjectName, "state": stateName, "grounds": grounds,
		"rulesByCluster": notice.RulesByCluster, "proposal": notice.Proposal, "clusters": notice.Clusters, "letter": notice.DeadLetter,
	}
	return &Pages{db: db, releases: releases, templates: template.Must(template.New("").Funcs(functions).ParseFS(templateFiles, "templates/*.html"))}
}

func teamName(team string) string {
	if team == api.NoTeam {
		return api.NoTeamName
	}
	return team
}

// Routes returns a route for each page.
func (p *Pages) Routes() []httpapi.Route {
	routes := []httpapi.Route{{Method: http.MethodGet, Path: "/style.css", Access: httpapi.Open, Handle: func(c echo.Context) error {
		return c.Blob(http.StatusOK, "text/css; charset=utf-8", style)
	}}}
	for path, load := range map[string]func(echo.Context) (page, error){
		"/": p.teams, "/denials": p.denials, "/denials/:id": p.denial, "/trends": p.trends, "/rules": p.rules, "/rules/:rule": p.rule,
		"/releases": p.history, "/releases/:channel/:sequence": p.release, "/fleet": p.fleet,
		"/decisions": p.decisions, "/decisions/:thread": p.decision, "/dead-letters": p.deadLetters,
	} {
		routes = append(routes, httpapi.Route{Method: http.MethodGet, Path: path, Access: httpapi.Read, Page: true, Handle: p.show(load)})
	}
	return append(routes, p.signInRoutes()...)
}

// page names a template and holds its data, in the field for that template.
type page struct {
	Title, Tab string
	template   string
	// redirect, if set, is where the reader is sent instead.
	redirect string
	// Failing holds the builds that keep a changed policy from being released.
	Failing []store.Build
	// Person is the name of the reader, if they have signed in.
	Person string
	// SetAside counts the dead letters.
	SetAside int

	Teams   []teamView
	List    listView
	Denial  api.Denial
	Trends  trendsView
	Rules   rulesView
	Rule    ruleView
	History historyView
	Release releaseView
	Fleet   api.Fleet
	Error   api.Error
	SignIn  signInView

	Decisions decisionsView
	Decision  decisionView

	DeadLetters api.DeadLetterList
}

// failingWithin is three times as long as a server waits before it tries a failed build
// again. An older failure is of a policy that no server follows any longer.
const failingWithin = 15 * time.Minute

func (p *Pages) show(load func(echo.Context) (page, error)) echo.HandlerFunc {
	return func(c echo.Context) error {
		if next := afterToken(c); next != "" {
			return c.Redirect(http.StatusSeeOther, next)
		}
		loaded, err := load(c)
		switch {
		case errors.Is(err, store.ErrNotFound):
			return httpapi.Errorf(http.StatusNotFound, "There is no such record.")
		case err != nil:
			return err
		case loaded.redirect != "":
			return c.Redirect(http.StatusSeeOther, loaded.redirect)
		}
		if loaded.Failing, err = p.db.FailingBuilds(c.Request().Context(), time.Now().Add(-failingWithin)); err != nil {
			return err
		}
		events, deliveries, err := p.db.CountDeadLetters(c.Request().Context())
		if err != nil {
			return err
		}
		loaded.SetAside = events + deliveries
		// The banner tells of these, so the list of failed builds does not.
		loaded.History.Failed = slices.DeleteFunc(loaded.History.Failed, func(b store.Build) bool {
			return slices.ContainsFunc(loaded.Failing, func(failing store.Build) bool { return failing.ID == b.ID })
		})
		return p.write(c, http.StatusOK, loaded)
	}
}

// Error answers with an error as a page. It reads nothing from the database, so it is safe to show to anybody.
func (p *Pages) Error(c echo.Context, failure api.Error) error {
	if failure.Status == http.StatusUnauthorized {
		if offered, err := p.offerSignIn(c); offered {
			return err
		}
		failure.Hint = "Reload, and give a reader's token from remit token create as the password, with any user name."
	}
	return p.write(c, failure.Status, page{Title: http.StatusText(failure.Status), template: "error", Error: failure})
}

func (p *Pages) write(c echo.Context, status int, shown page) error {
	shown.Person = p.signedInAs(c)
	var out bytes.Buffer
	if err := p.templates.ExecuteTemplate(&out, shown.template, shown); err != nil {
		return err
	}
	header := c.Response().Header()
	header.Set("Content-Security-Policy", contentPolicy)
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("Cache-Control", "no-store")
	return c.HTMLBlob(status, out.Bytes())
}

func (p *Pages) fleet(c echo.Context) (page, error) {
	survey, err := fleet.Survey(c.Request().Context(), p.db, time.Now(), api.DefaultStaleAfter, p.SignIn.Clusters()...)
	return page{Title: "Fleet", Tab: "fleet", template: "fleet", Fleet: survey}, err
}

func withQuery(path string, query url.Values) string {
	if len(query) == 0 {
		return path
	}
	return path + "?" + query.Encode()
}

// pathParameter returns a part of the path. Echo leaves it escaped if the path holds an escaped slash or the like.
func pathParameter(c echo.Context, name string) string {
	if text, err := url.PathUnescape(c.Param(name)); err == nil && c.Request().URL.RawPath != "" {
		return text
	}
	return c.Param(name)
}
