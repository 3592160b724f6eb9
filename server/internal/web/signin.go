package web

import (
	"net/http"
	"net/url"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signin"
	"github.com/remit/remit/server/internal/auth"
	"github.com/remit/remit/server/internal/httpapi"
)

const (
	signInPath  = "/auth/sign-in"
	signOutPath = "/auth/sign-out"
	// tokenParameter on the home page has the browser ask for a token, and holds the page to go on to.
	// A browser offers a password only beneath the address that asked for it, so no other page will do.
	tokenParameter = "with-token"
)

type signInView struct {
	// Provider is the provider's host. Begin and WithToken are the addresses of the two ways in.
	Provider, Begin, WithToken string
	// Failure says why the last attempt failed.
	Failure string
}

func (p *Pages) signInRoutes() []httpapi.Route {
	if p.SignIn == nil {
		return nil
	}
	route := func(method, path string, handle func(echo.Context, *auth.Sessions) error) httpapi.Route {
		return httpapi.Route{Method: method, Path: path, Access: httpapi.Open, Page: true, Handle: func(c echo.Context) error {
			sessions := p.SignIn.Sessions()
			if sessions == nil {
				return httpapi.Errorf(http.StatusNotFound, "This server has no provider for people to sign in with.")
			}
			return handle(c, sessions)
		}}
	}
	return []httpapi.Route{
		route(http.MethodGet, signInPath, p.beginSignIn),
		route(http.MethodGet, signin.CallbackPath, p.finishSignIn),
		route(http.MethodPost, signOutPath, signOut),
	}
}

func (p *Pages) beginSignIn(c echo.Context, sessions *auth.Sessions) error {
	next := c.QueryParam("next")
	address, err := sessions.Begin(c.Response(), c.Request(), next, time.Now())
	if err != nil {
		return p.signInFailed(c, sessions, next, err)
	}
	return c.Redirect(http.StatusSeeOther, address)
}

func (p *Pages) finishSignIn(c echo.Context, sessions *auth.Sessions) error {
	next, err := sessions.Finish(c.Response(), c.Request(), time.Now())
	if err != nil {
		return p.signInFailed(c, sessions, next, err)
	}
	return c.Redirect(http.StatusSeeOther, next)
}

func signOut(c echo.Context, sessions *auth.Sessions) error {
	sessions.End(c.Response(), c.Request())
	return c.Redirect(http.StatusSeeOther, "/")
}

func (p *Pages) signInFailed(c echo.Context, sessions *auth.Sessions, next string, err error) error {
	return p.writeSignIn(c, api.Status(httpapi.SignInError(err, http.StatusForbidden)), sessions, next, err.Error())
}

// offerSignIn answers a browser that has no session, unless people cannot sign in or this one would rather give a token.
// It is a page and not a redirect, because a browser follows no redirect from a form to another site under our policy.
func (p *Pages) offerSignIn(c echo.Context) (offered bool, err error) {
	sessions := p.SignIn.Sessions()
	if sessions == nil || !httpapi.FromBrowser(c.Request()) || c.QueryParams().Has(tokenParameter) {
		return false, nil
	}
	// Without the Basic challenge, the browser shows the page and not its own dialogue.
	c.Response().Header().Set("Www-Authenticate", `Bearer realm="remit"`)
	return true, p.writeSignIn(c, http.StatusUnauthorized, sessions, c.Request().URL.RequestURI(), "")
}

func (p *Pages) writeSignIn(c echo.Context, status int, sessions *auth.Sessions, next, failure string) error {
	next = auth.LocalPage(next)
	return p.write(c, status, page{Title: "Sign in", template: "sign-in", SignIn: signInView{
		Provider: sessions.Host, Failure: failure,
		// The provider comes back to the server's own address, so the cookie must be set there.
		Begin:     withQuery(sessions.Home+signInPath, url.Values{"next": {next}}),
		WithToken: withQuery("/", url.Values{tokenParameter: {next}}),
	}})
}

// afterToken returns the page that somebody who has just given a token was on the way to, or "".
func afterToken(c echo.Context) string {
	if !c.QueryParams().Has(tokenParameter) {
		return ""
	}
	return auth.LocalPage(c.QueryParam(tokenParameter))
}

// signedInAs returns the name of the person whose session the request carries, or "".
func (p *Pages) signedInAs(c echo.Context) string {
	person, _ := p.SignIn.Sessions().Reader(c.Request(), time.Now())
	return person.Name
}
