package httpapi

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/store"
)

// Errorf returns an error that a route answers with that status. A hint on it reaches the client too.
func Errorf(status int, format string, args ...any) error {
	return &api.Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

// Refuse is [Errorf] for an error that is the caller's doing.
func Refuse(status int, err error) error {
	return &api.Error{Status: status, Message: err.Error(), Hint: diag.Hint(err)}
}

func tooLarge(limit int64) error {
	return Errorf(http.StatusRequestEntityTooLarge, "the request's body is over this route's limit of %d bytes", limit)
}

// unrouted answers a request that matches no route. A browser gets a page, unless the path is one that programs call.
func (r router) unrouted(err error, c echo.Context) {
	path := c.Request().URL.Path
	forPrograms := strings.Contains(path, "/api/") || strings.Contains(path, "/bundles/")
	asPage := errors.Is(err, echo.ErrNotFound) && isRead(c.Request()) && FromBrowser(c.Request()) && !forPrograms
	if asPage {
		err = Errorf(http.StatusNotFound, "There is no page at this address.")
	}
	r.writeError(err, c, asPage)
}

func (r router) writeError(err error, c echo.Context, asPage bool) {
	if c.Response().Committed {
		return
	}
	answer := r.explain(err, c)
	if answer.Status == http.StatusUnauthorized {
		// Basic makes a browser ask for the token, as the password.
		c.Response().Header()["Www-Authenticate"] = []string{`Bearer realm="remit"`, `Basic realm="remit"`}
	}
	if asPage {
		_ = r.ErrorPage(c, answer) // The client has gone.
		return
	}
	_ = c.JSON(answer.Status, answer) // The client has gone.
}

func (r router) explain(err error, c echo.Context) api.Error {
	if refusal, ok := errors.AsType[*api.Error](err); ok {
		return api.Error{Status: refusal.Status, Message: err.Error(), Hint: cmp.Or(diag.Hint(err), refusal.Hint), Problems: refusal.Problems}
	}
	if routing, ok := errors.AsType[*echo.HTTPError](err); ok {
		return api.Error{Status: routing.Code, Message: strings.ToLower(http.StatusText(routing.Code))}
	}
	if c.Request().Context().Err() == nil {
		r.Log.Error("request failed", "method", c.Request().Method, "route", c.Path(), "error", err)
	}
	answer := api.Error{Status: http.StatusInternalServerError, Message: "the server failed", Hint: "see the server's log, and try again"}
	if errors.Is(err, store.ErrUnavailable) {
		answer.Status, answer.Message = http.StatusServiceUnavailable, store.ErrUnavailable.Error()
	}
	if Caller(c).Role == api.RolePublisher { // The cause can name hosts and paths.
		answer.Message = err.Error()
	}
	return answer
}
