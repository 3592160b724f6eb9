// Package gitea is the [forge.Client] for Gitea and Forgejo.
//
// It calls the API directly, because the official SDK cannot decode a timeline
// that holds a label event, and does not page through one.
package gitea

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/remit/remit/internal/forge"
)

// The token's scopes, as errors name them.
const (
	readRepo    = "the scope read:repository"
	writeRepo   = "the scope write:repository and write access to the repository"
	readIssues  = "the scope read:issue"
	writeIssues = "the scope write:issue"
	readUser    = "the scope read:user"
)

// Client speaks to one repository.
type Client struct {
	config          forge.Config
	api, teams      api
	repo            string // The repository's path in the API.
	self, teamsSelf forge.Identity
}

// New returns a client for a normalised configuration.
func New(config forge.Config) *Client {
	base := config.URL + "/api/v1"
	return &Client{
		config: config, repo: "/repos/" + config.Repo,
		api:   api{base, config.HTTPClient(base, config.Token)},
		teams: api{base, config.HTTPClient(base, config.TeamsToken)},
	}
}

type api struct {
	base string
	http *http.Client
}

func (a api) get(ctx context.Context, path string, out any) error {
	return a.send(ctx, http.MethodGet, path, nil, out)
}

func (a api) send(ctx context.Context, method, path string, fields map[string]string, out any) error {
	var body []byte
	if fields != nil {
		body, _ = json.Marshal(fields) // Strings always encode.
	}
	req, err := http.NewRequestWithContext(ctx, method, a.base+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Content-Type", "application/json")
	resp, err := a.http.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if err := json.NewDecoder(resp.Body).Decode(out); err != nil {
		return fmt.Errorf("the reply from %s is not what Gitea's API gives: %w", req.URL.Path, err)
	}
	return nil
}

type account struct {
	ID    int64  `json:"id"`
	Login string `json:"login"`
}

// ghostID stands for every deleted account.
const ghostID = -1

func (a account) user() forge.User {
	if a.ID == ghostID {
		return forge.User{}
	}
	return forge.NewUser(a.ID, a.Login)
}

// Config implements [forge.Client].
func (c *Client) Config() forge.Config { return c.config }

// DefaultBranch implements [forge.Client].
func (c *Client) DefaultBranch(ctx context.Context) (string, error) {
	var repo struct {
		DefaultBranch string `json:"default_branch"`
	}
	err := c.api.get(ctx, c.repo, &repo)
	return repo.DefaultBranch, forge.Explain(err, "read the repository "+c.config.Repo, readRepo)
}

// BranchTip implements [forge.Client].
func (c *Client) BranchTip(ctx context.Context, branch string) (string, error) {
	var found struct{ Commit struct{ ID string } }
	err := c.api.get(ctx, c.repo+"/branches/"+forge.EscapePath(branch), &found)
	return found.Commit.ID, forge.Explain(err, "read the branch "+branch, readRepo)
}

// SetStatus implements [forge.Client].
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	var created struct{ Creator account }
	err := c.api.send(ctx, http.MethodPost, c.repo+"/statuses/"+forge.EscapePath(commit), map[string]string{
		"context": status.Name, "state": string(status.State),
		"description": forge.Shorten(status.Description, 255), "target_url": status.URL,
	}, &created)
	c.self.Learn(created.Creator.user())
	return forge.Explain(err, "set the status of "+forge.Short(commit), writeRepo)
}

// Statuses implements [forge.Client]. The combined status has the latest of each name, a page at a time.
func (c *Client) Statuses(ctx context.Context, commit string, names []string) ([]forge.Status, error) {
	type status struct {
		Context, Status, Description string
		URL                          string `json:"target_url"`
		Creator                      account
	}
	listed := func(yield func(status, error) bool) {
		for page, more := 1, true; more; page++ {
			var combined struct{ Statuses []status }
			if err := c.api.get(ctx, fmt.Sprintf("%s/commits/%s/status?limit=%d&page=%d", c.repo, forge.EscapePath(commit), pageSize, page), &combined); err != nil {
				yield(status{}, err)
				return
			}
			more = len(combined.Statuses) > 0 && !slices.ContainsFunc(combined.Statuses, func(s status) bool { return !yield(s, nil) })
		}
	}
	statuses, err := forge.LatestStatuses(listed, names, func(s status) forge.Status {
		return forge.Status{Name: s.Context, State: forge.State(s.Status), Description: s.Description, URL: s.URL, By: s.Creator.user()}
	})
	return statuses, forge.Explain(err, "read the statuses of "+forge.Short(commit), readRepo)
}

func (a api) whoAmI(ctx context.Context) func() (forge.User, error) {
	return func() (forge.User, error) {
		var self account
		err := a.get(ctx, "/user", &self)
		return self.user(), err
	}
}

// Self implements [forge.Client].
func (c *Client) Self(ctx context.Context) (forge.User, error) {
	return c.self.Get(c.api.whoAmI(ctx))
}

// OwnAccounts implements [forge.Client].
func (c *Client) OwnAccounts(ctx context.Context) ([]forge.User, error) {
	return forge.OwnAccounts(c.config, readUser,
		func() (forge.User, error) { return c.self.Require(c.api.whoAmI(ctx)) },
		func() (forge.User, error) { return c.teamsSelf.Require(c.teams.whoAmI(ctx)) })
}

type comment struct {
	ID   int64
	User account
	Body string
}

// Comments implements [forge.Client]. This list ignores paging.
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	var listed []comment
	if err := c.api.get(ctx, fmt.Sprintf("%s/issues/%d/comments", c.repo, number), &listed); err != nil {
		return nil, forge.Explain(err, "list the comments", readIssues)
	}
	comments := make([]forge.Comment, len(listed))
	for i, found := range listed {
		comments[i] = forge.Comment{ID: found.ID, By: found.User.user(), Body: strings.ReplaceAll(found.Body, "\r\n", "\n")}
	}
	return comments, nil
}

// WriteComment implements [forge.Client].
func (c *Client) WriteComment(ctx context.Context, number int, text forge.Comment) error {
	var written comment
	fields := map[string]string{"body": text.Body}
	if text.ID != 0 {
		err := c.api.send(ctx, http.MethodPatch, fmt.Sprintf("%s/issues/comments/%d", c.repo, text.ID), fields, &written)
		return forge.Explain(err, "update the comment", writeIssues)
	}
	err := c.api.send(ctx, http.MethodPost, fmt.Sprintf("%s/issues/%d/comments", c.repo, number), fields, &written)
	c.self.Learn(written.User.user())
	return forge.Explain(err, "add a comment", writeIssues)
}
