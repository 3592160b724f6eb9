package gitea

import (
	"context"
	"fmt"
	"net/http"
	"time"

	"github.com/remit/remit/internal/forge"
)

type pullRequest struct {
	Number      int
	HTMLURL     string `json:"html_url"`
	User        account
	Title, Body string
	Labels      []struct{ Name string }
	Head, Base  struct {
		// Label is the branch's name. Unlike ref, it stays when the branch is deleted.
		Label string
		SHA   string
		Repo  struct {
			FullName string `json:"full_name"`
		}
	}
	State       string
	Updated     time.Time `json:"updated_at"`
	Merged      bool
	MergedAt    time.Time `json:"merged_at"`
	MergeCommit string    `json:"merge_commit_sha"`
	MergeBase   string    `json:"merge_base"`
}

// Pull implements [forge.Client].
func (c *Client) Pull(ctx context.Context, number int) (forge.Pull, error) {
	var pr pullRequest
	if err := c.api.get(ctx, fmt.Sprintf("%s/pulls/%d", c.repo, number), &pr); err != nil {
		return forge.Pull{}, forge.Explain(err, fmt.Sprintf("read pull request %d of %s", number, c.config.Repo), readRepo)
	}
	return c.pull(ctx, pr)
}

// OpenPulls implements [forge.Client].
func (c *Client) OpenPulls(ctx context.Context) ([]forge.Pull, error) {
	listed := pages[pullRequest](ctx, c.api, c.repo+"/pulls?state=open&sort=oldest")
	pulls, err := forge.Collect(listed, func(pr pullRequest) (forge.Pull, bool) { return pr.asOpen(), true })
	return pulls, forge.Explain(err, "list the open pull requests of "+c.config.Repo, readRepo)
}

// asOpen converts all but what a merge adds.
func (pr pullRequest) asOpen() forge.Pull {
	p := forge.Pull{
		Number: pr.Number, URL: pr.HTMLURL, Author: pr.User.user(), Head: pr.Head.SHA, Target: pr.Base.Label,
		Closed: pr.State == "closed", Updated: pr.Updated, Title: pr.Title, Body: pr.Body,
	}
	if source := pr.Head.Repo.FullName; source != "" {
		p.Source.Name = pr.Head.Label
		if source != pr.Base.Repo.FullName {
			p.Source.Repo = source
		}
	}
	for _, label := range pr.Labels {
		p.Labels = append(p.Labels, label.Name)
	}
	return p
}

func (c *Client) pull(ctx context.Context, pr pullRequest) (forge.Pull, error) {
	p := pr.asOpen()
	if !pr.Merged {
		return p, nil
	}
	// After the merge, head.sha goes on following the branch. The pull ref does not.
	p.MergeCommit, p.MergedAt, p.Base = pr.MergeCommit, pr.MergedAt, pr.MergeBase
	var refs []struct{ Object struct{ SHA string } }
	err := c.api.get(ctx, c.repo+"/git/"+c.config.PullRef(p.Number), &refs)
	if err == nil && len(refs) != 1 {
		err = fmt.Errorf("%d refs match", len(refs))
	}
	if err != nil {
		return forge.Pull{}, forge.Explain(err, fmt.Sprintf("read the head of pull request %d", p.Number), readRepo)
	}
	p.Head = refs[0].Object.SHA
	return p, nil
}

// MergedPulls implements [forge.Client]. Gitea knows only the commit that ends a merge.
func (c *Client) MergedPulls(ctx context.Context, commit string) ([]forge.Pull, error) {
	var pr pullRequest
	err := c.api.get(ctx, c.repo+"/commits/"+forge.EscapePath(commit)+"/pull", &pr)
	if forge.IsStatus(err, http.StatusNotFound) {
		// A repository that the token cannot see gives the same answer.
		_, err = c.DefaultBranch(ctx)
		return nil, err
	}
	if err != nil || !pr.Merged {
		return nil, forge.Explain(err, "find the pull request of "+forge.Short(commit), readRepo)
	}
	p, err := c.pull(ctx, pr)
	if err != nil {
		return nil, err
	}
	return []forge.Pull{p}, nil
}
