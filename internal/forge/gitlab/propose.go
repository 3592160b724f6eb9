package gitlab

import (
	"context"
	"fmt"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/remit/remit/internal/forge"
)

// Propose implements [forge.Proposer].
func (c *Client) Propose(ctx context.Context, p forge.Proposal) (forge.Pull, error) {
	options := &gl.CreateMergeRequestOptions{
		SourceBranch: &p.Source, TargetBranch: &p.Target, Title: new(forge.Shorten(p.Title, forge.MaxTitle)), Description: &p.Body,
		RemoveSourceBranch: new(true),
	}
	opened, _, err := c.api.MergeRequests.CreateMergeRequest(c.config.Repo, options, gl.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, forge.Explain(err, "open a merge request from "+p.Source, writeAPI)
	}
	return asOpen(&opened.BasicMergeRequest), nil
}

// ClosePull implements [forge.Proposer].
func (c *Client) ClosePull(ctx context.Context, number int) error {
	options := &gl.UpdateMergeRequestOptions{StateEvent: new("close")}
	_, _, err := c.api.MergeRequests.UpdateMergeRequest(c.config.Repo, int64(number), options, gl.WithContext(ctx))
	return forge.Explain(err, fmt.Sprintf("close merge request %d", number), writeAPI)
}
