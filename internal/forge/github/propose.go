package github

import (
	"context"
	"fmt"

	gh "github.com/google/go-github/v93/github"

	"github.com/remit/remit/internal/forge"
)

// Propose implements [forge.Proposer].
func (c *Client) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	request := gh.CreatePullRequest{Head: p.Source, Base: p.Target, Title: new(forge.Shorten(p.Title, forge.MaxTitle)), Body: &p.Body}
	opened, _, err := c.api.PullRequests.Create(ctx, c.owner, c.repo, request)
	if err != nil {
		return forge.Pull{}, forge.Explain(err, "open a pull request from "+p.Source, writePulls)
	}
	return pull(opened), nil
}

// ClosePull implements [forge.Proposer].
func (c *Client) ClosePull(ctx context.Context, number int) error {
	_, _, err := c.api.PullRequests.Edit(ctx, c.owner, c.repo, number, &gh.PullRequest{State: new("closed")})
	return forge.Explain(err, fmt.Sprintf("close pull request %d", number), writePulls)
}
