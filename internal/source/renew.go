package source

import (
	"context"
	"net/http"
	"net/url"
)

// Renew has every request to the server ask for its token, in place of
// [Connection.Token]. It is for tokens that expire while a command runs.
func (c *Connection) Renew(token func(context.Context) (string, error)) {
	server, _ := url.Parse(c.URL) // Connect has checked it.
	c.HTTP.Transport = renewing{server: server, token: token, next: c.HTTP.Transport}
}

type renewing struct {
	server *url.URL
	token  func(context.Context) (string, error)
	next   http.RoundTripper
}

func (r renewing) RoundTrip(req *http.Request) (*http.Response, error) {
	redirectedElsewhere := req.URL.Scheme != r.server.Scheme || req.URL.Host != r.server.Host
	if redirectedElsewhere {
		return r.next.RoundTrip(req)
	}
	token, err := r.token(req.Context())
	if err != nil {
		if req.Body != nil {
			req.Body.Close()
		}
		return nil, err
	}
	req = req.Clone(req.Context())
	req.Header.Set("Authorization", "Bearer "+token)
	return r.next.RoundTrip(req)
}
