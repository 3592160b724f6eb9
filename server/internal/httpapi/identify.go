package httpapi

import (
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/signin"
	"github.com/remit/remit/server/internal/auth"
)

const tokenHint = "set REMIT_TOKEN to a token from remit token create"

// identify returns who is calling: the holder of a bearer token or, for reads, a person with a
// session or a browser's password. A browser sends those two unasked, so they never authorise a write.
func (r router) identify(req *http.Request) (api.Token, error) {
	if scheme, secret, _ := strings.Cut(req.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return r.check(req, strings.TrimSpace(secret))
	}
	if !isRead(req) {
		return r.check(req, "")
	}
	if person, signedIn := r.SignIn.Sessions().Reader(req, time.Now()); signedIn {
		return person, nil
	}
	_, password, _ := req.BasicAuth()
	return r.check(req, password)
}

func (r router) check(req *http.Request, secret string) (api.Token, error) {
	if secret == "" {
		return api.Token{}, diag.WithHint(Errorf(http.StatusUnauthorized, "this needs a token"), tokenHint)
	}
	if auth.IsJWT(secret) {
		token, err := r.SignIn.Admit(req.Context(), secret)
		return token, SignInError(err, http.StatusUnauthorized)
	}
	token, err := r.Tokens.Check(req.Context(), secret)
	if errors.Is(err, auth.ErrUnknownToken) {
		err = diag.WithHint(Refuse(http.StatusUnauthorized, err), tokenHint)
	}
	return token, err
}

// SignInError gives a refused sign-in that status, and one that could not be checked 503. A nil err stays nil.
func SignInError(err error, refused int) error {
	if _, ok := errors.AsType[*signin.Refusal](err); ok {
		return diag.WithHint(Refuse(refused, err), "compare the token with the server's sign-in file: remit sign-in test FILE --token-file TOKEN")
	}
	if _, ok := errors.AsType[*signin.Unchecked](err); ok {
		return diag.WithHint(Refuse(http.StatusServiceUnavailable, err), "see the server's log, and try again")
	}
	return err
}
