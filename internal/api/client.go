// Package api holds what travels between a Remit server and its clients under
// /api/v1, and a [Client] that speaks it. Bundles are pulled by package bundles.
package api

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
)

const (
	requestTimeout   = 2 * time.Minute
	maxResponseBytes = 64 << 20
)

// Error is the body of every answer that is not a success.
type Error struct {
	Status   int            `json:"-"`
	Message  string         `json:"error"`
	Hint     string         `json:"hint,omitempty"`
	Problems []diag.Problem `json:"problems,omitempty"` // What the lint found in an upload.
}

func (e *Error) Error() string { return e.Message }

// Status returns the HTTP status behind err, or 0 if the server gave none.
func Status(err error) int {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status
	}
	return 0
}

// Client calls one server with one token.
type Client struct {
	server, token string
	http          *http.Client
}

// NewClient returns a client for the server's URL. The token and httpClient may be empty.
func NewClient(server, token string, httpClient *http.Client) *Client {
	// Following a redirect would turn a POST into a GET, whose 200 would read as an acknowledgement.
	direct := *cmp.Or(httpClient, http.DefaultClient)
	direct.CheckRedirect = func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }
	return &Client{server: strings.TrimRight(server, "/"), token: token, http: &direct}
}

// Do sends in as JSON and decodes the answer into out. Either may be nil. A refusal is an [*Error].
func (c *Client) Do(ctx context.Context, method, path string, in, out any) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	req, err := c.newRequest(ctx, method, path, in)
	if err != nil {
		return err
	}
	resp, err := c.http.Do(req)
	if err != nil {
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		return diag.WithHint(fmt.Errorf("reach %s: %w", c.server, err), "check the server's address, and that it is running")
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return readError(resp)
	}
	if out == nil {
		return nil
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxResponseBytes)).Decode(out); err != nil {
		return diag.WithHint(fmt.Errorf("read the answer from %s: %w", c.server, err), "check that --server names remit serve itself")
	}
	return nil
}

func (c *Client) newRequest(ctx context.Context, method, path string, in any) (*http.Request, error) {
	var body bytes.Buffer
	if in != nil {
		if err := json.NewEncoder(&body).Encode(in); err != nil {
			return nil, err
		}
	}
	req, err := http.NewRequestWithContext(ctx, method, c.server+path, &body)
	if err != nil {
		return nil, err
	}
	if in != nil {
		req.Header.Set("Content-Type", "application/json")
	}
	if c.token != "" {
		req.Header.Set("Authorization", "Bearer "+c.token)
	}
	return req, nil
}

func readError(resp *http.Response) error {
	refusal := &Error{Status: resp.StatusCode}
	if json.NewDecoder(io.LimitReader(resp.Body, 1<<20)).Decode(refusal) != nil || refusal.Message == "" {
		refusal.Message = fmt.Sprintf("the server answered %d %s", resp.StatusCode, http.StatusText(resp.StatusCode))
		refusal.Hint = "check that --server names remit serve itself, not a mirror or a redirect"
	}
	return diag.WithHint(refusal, refusal.Hint)
}
