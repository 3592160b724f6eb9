package gitea

import (
	"context"
	"fmt"
	"net/http"

	"github.com/remit/remit/internal/forge"
)

// Propose implements [forge.Proposer].
func (c *Client) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	var opened pullRequest
	fields := map[string]string{"head": p.Source, "base": p.Target, "title": forge.Shorten(p.Title, forge.MaxTitle), "body": p.Body}
	if err := c.api.send(ctx, http.MethodPost, c.repo+"/pulls", fields, &opened); err != nil {
		return forge.Pull{}, forge.Explain(err, "open a pull request from "+p.Source, writeRepo)
	}
	return opened.asOpen(), nil
}

// ClosePull implements [forge.Proposer].
func (c *Client) ClosePull(ctx context.Context, number int) error {
	err := c.api.send(ctx, http.MethodPatch, fmt.Sprintf("%s/pulls/%d", c.repo, number), map[string]string{"state": "closed"}, &pullRequest{})
	return forge.Explain(err, fmt.Sprintf("close pull request %d", number), writeRepo)
}
