// Package httpapi turns a table of routes into a handler.
//
// Each [Route] states who may call it and how much it may be sent, and
// [NewHandler] enforces both before the route's own code runs. A route that
// states no access is closed to everybody.
package httpapi

import (
	"context"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/auth"
)

// Access says who may call a route.
type Access struct {
	everybody bool
	anonymous bool // Under --anonymous-read.
	roles     []api.Role
}

// The kinds of access. Pull and Read are those that --anonymous-read opens.
var (
	Open    = Access{everybody: true}
	Pull    = Access{anonymous: true, roles: []api.Role{api.RoleReader, api.RoleAgent, api.RolePublisher}}
	Read    = Access{anonymous: true, roles: []api.Role{api.RoleReader, api.RolePublisher}}
	Inspect = Access{roles: []api.Role{api.RoleReader, api.RolePublisher}}
	Publish = Access{roles: []api.Role{api.RolePublisher}}
	Report  = Access{roles: []api.Role{api.RoleAgent}}
)

// Route is one method on one path, written as echo does: /things/:id.
type Route struct {
	Method, Path string
	Access       Access
	MaxBodyBytes int64
	// Page marks a route for people, whose errors go to [Options.ErrorPage] and are not JSON.
	Page   bool
	Handle echo.HandlerFunc
}

type tokenChecker interface {
	Check(ctx context.Context, secret string) (api.Token, error)
}

// Options are what the routes share.
type Options struct {
	Tokens        tokenChecker
	SignIn        *auth.SignIn // Nil without a sign-in file.
	AnonymousRead bool
	Log           *slog.Logger
	Metrics       prometheus.Registerer
	// ErrorPage answers for a page that failed or does not exist, whether or not the caller has a token.
	ErrorPage func(echo.Context, api.Error) error
}

type router struct {
	Options
	requests *prometheus.CounterVec
}

// NewHandler serves the routes.
func NewHandler(routes []Route, opts Options) http.Handler {
	r := router{Options: opts, requests: promauto.With(opts.Metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "remit_http_requests_total", Help: "Requests answered, by route and status.",
	}, []string{"route", "code"})}
	e := echo.New()
	e.HTTPErrorHandler = r.unrouted
	e.Pre(dropTrailingSlash)
	for _, route := range routes {
		e.Add(route.Method, route.Path, r.guarded(route))
	}
	return e
}

// dropTrailingSlash serves /denials/ as /denials. It leaves writes alone, since OPA posts to /status/.
func dropTrailingSlash(next echo.HandlerFunc) echo.HandlerFunc {
	return func(c echo.Context) error {
		if address := c.Request().URL; isRead(c.Request()) && len(address.Path) > 1 {
			address.Path, address.RawPath = strings.TrimSuffix(address.Path, "/"), strings.TrimSuffix(address.RawPath, "/")
		}
		return next(c)
	}
}

func (r router) guarded(route Route) echo.HandlerFunc {
	name := route.Method + " " + route.Path
	return func(c echo.Context) error {
		c.Response().Header().Set("X-Content-Type-Options", "nosniff")
		err := r.admit(c, route)
		if err == nil {
			err = route.Handle(c)
		}
		if err != nil {
			r.writeError(err, c, route.Page)
		}
		r.requests.WithLabelValues(name, strconv.Itoa(c.Response().Status)).Inc()
		return nil
	}
}

func (r router) admit(c echo.Context, route Route) error {
	if err := r.authorize(c, route.Access); err != nil {
		return err
	}
	c.Set(reauthorizeKey, func() error { return r.authorize(c, route.Access) })
	req := c.Request()
	if req.ContentLength > route.MaxBodyBytes {
		return tooLarge(route.MaxBodyBytes)
	}
	req.Body = http.MaxBytesReader(c.Response().Writer, req.Body, route.MaxBodyBytes)
	return nil
}

func (r router) authorize(c echo.Context, access Access) error {
	if access.everybody || access.anonymous && r.AnonymousRead && isRead(c.Request()) {
		return nil
	}
	token, err := r.identify(c.Request())
	switch {
	case err != nil:
		return err
	case !slices.Contains(access.roles, token.Role):
		return diag.WithHint(Errorf(http.StatusForbidden, "token %s has the role %s, which may not do this", token.Name, token.Role),
			"use a token with the role "+access.String())
	}
	c.Set(callerKey, token)
	return nil
}

// String lists the roles that have this access.
func (a Access) String() string {
	names := make([]string, len(a.roles))
	for i, role := range a.roles {
		names[i] = string(role)
	}
	return strings.Join(names, " or ")
}

func isRead(req *http.Request) bool {
	return req.Method == http.MethodGet || req.Method == http.MethodHead
}

// FromBrowser reports whether a request asks for a page.
func FromBrowser(req *http.Request) bool {
	return strings.Contains(req.Header.Get("Accept"), "text/html")
}

const callerKey = "remit.caller"

// Caller returns the token that authorised the request, or the zero Token if it needed none.
func Caller(c echo.Context) api.Token {
	token, _ := c.Get(callerKey).(api.Token)
	return token
}

// Actor names the caller for the audit trail.
func Actor(c echo.Context) string {
	caller := Caller(c)
	if caller.Subject != "" {
		return "oidc:" + caller.Name + " (" + caller.Subject + ")"
	}
	return "token:" + caller.Name
}
