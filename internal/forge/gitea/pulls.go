package gitea

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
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

func (c *Client) pull(ctx context.Context, pr pullRequest) (forge.Pull, error) {
	p := forge.Pull{
		Number: pr.Number, URL: pr.HTMLURL, Author: pr.User.user(), Head: pr.Head.SHA, Target: pr.Base.Label,
		Title: pr.Title, Body: pr.Body,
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

type review struct {
	ID        int64
	User      account
	State     string
	Dismissed bool
	CommitID  string    `json:"commit_id"`
	Submitted time.Time `json:"submitted_at"`
}

// Reviews implements [forge.Client]. It does not use the stale and official
// flags: they lag, and stay set through a change of target or of team.
func (c *Client) Reviews(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	var listed []review
	if err := c.api.get(ctx, fmt.Sprintf("%s/pulls/%d/reviews", c.repo, pull.Number), &listed); err != nil {
		return nil, forge.Explain(err, "list the reviews", readRepo)
	}
	listed = slices.DeleteFunc(listed, func(r review) bool { return r.State != "APPROVED" && r.State != "REQUEST_CHANGES" })
	if len(listed) == 0 {
		return nil, nil
	}
	submitted, lastRetarget, err := c.timeline(ctx, pull.Number)
	if err != nil {
		return nil, err
	}
	slices.SortFunc(listed, func(a, b review) int {
		return cmp.Or(cmp.Compare(submitted[a.ID], submitted[b.ID]), cmp.Compare(a.ID, b.ID))
	})
	reviews := make([]forge.Review, len(listed))
	for i, r := range listed {
		reviews[i] = forge.Review{
			By: r.User.user(), Approved: r.State == "APPROVED", Dismissed: r.Dismissed,
			At: r.Submitted, Commit: strings.ToLower(r.CommitID), Retargeted: submitted[r.ID] < lastRetarget,
		}
	}
	return reviews, nil
}

// timeline returns the ids of the events that submitted each review and that
// last changed the target. Ids order what times in whole seconds cannot.
func (c *Client) timeline(ctx context.Context, number int) (submitted map[int64]int64, lastRetarget int64, err error) {
	var events []struct {
		ID       int64
		Type     string
		ReviewID int64 `json:"review_id"`
	}
	if err := c.api.get(ctx, fmt.Sprintf("%s/issues/%d/timeline", c.repo, number), &events); err != nil {
		return nil, 0, forge.Explain(err, "read the pull request's timeline", readIssues)
	}
	submitted = map[int64]int64{}
	for _, event := range events {
		switch event.Type {
		case "review":
			submitted[event.ReviewID] = event.ID
		case "change_target_branch":
			lastRetarget = max(lastRetarget, event.ID)
		}
	}
	return submitted, lastRetarget, nil
}
