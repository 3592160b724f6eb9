// Package gitlab is the [forge.Client] for GitLab, where a pull request is a
// merge request and a team is a subgroup.
package gitlab

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/remit/remit/internal/forge"
)

// The token's scopes, as errors name them.
const (
	readAPI  = "the scope read_api and a role in the project (CI_JOB_TOKEN is not enough)"
	writeAPI = "the scope api and the Developer role (Maintainer, for a protected branch)"
)

// Client speaks to one project.
type Client struct {
	config          forge.Config
	api, teams      *gl.Client
	self, teamsSelf forge.Identity
}

// New returns a client for a normalised configuration.
func New(config forge.Config) (*Client, error) {
	open := func(token string) (*gl.Client, error) {
		return gl.NewClient(token, gl.WithBaseURL(config.URL), gl.WithHTTPClient(config.HTTPClient(config.URL, token)), gl.WithoutRetries())
	}
	c := &Client{config: config}
	var err error
	if c.api, err = open(config.Token); err != nil {
		return nil, err
	}
	if c.teams, err = open(config.TeamsToken); err != nil {
		return nil, err
	}
	return c, nil
}

var everything = gl.ListOptions{PerPage: 100}

// page is the option that selects one page of a list.
type page = gl.PaginationOptionFunc

func user(u *gl.BasicUser) forge.User {
	if u == nil || u.Username == "ghost" { // GitLab hands a deleted account's records to this one.
		return forge.User{}
	}
	return forge.NewUser(u.ID, u.Username)
}

// Config implements [forge.Client].
func (c *Client) Config() forge.Config { return c.config }

// DefaultBranch implements [forge.Client].
func (c *Client) DefaultBranch(ctx context.Context) (string, error) {
	project, _, err := c.api.Projects.GetProject(c.config.Repo, nil, gl.WithContext(ctx))
	if err != nil {
		return "", forge.Explain(err, "read the project "+c.config.Repo, readAPI)
	}
	return project.DefaultBranch, nil
}

// BranchTip implements [forge.Client].
func (c *Client) BranchTip(ctx context.Context, branch string) (string, error) {
	found, _, err := c.api.Branches.GetBranch(c.config.Repo, branch, gl.WithContext(ctx))
	if err != nil {
		return "", forge.Explain(err, "read the branch "+branch, readAPI)
	}
	if found.Commit == nil {
		return "", fmt.Errorf("read the branch %s: the reply names no commit", branch)
	}
	return found.Commit.ID, nil
}

// DeleteTag deletes a tag, even a protected one.
func (c *Client) DeleteTag(ctx context.Context, name string) error {
	_, err := c.api.Tags.DeleteTag(c.config.Repo, name, gl.WithContext(ctx))
	return forge.Explain(err, "delete the tag "+name, "the scope api and the Maintainer role")
}

// Pull implements [forge.Client].
func (c *Client) Pull(ctx context.Context, number int) (forge.Pull, error) {
	mr, _, err := c.api.MergeRequests.GetMergeRequest(c.config.Repo, int64(number), nil, gl.WithContext(ctx))
	if err != nil {
		return forge.Pull{}, forge.Explain(err, fmt.Sprintf("read merge request %d of %s", number, c.config.Repo), readAPI)
	}
	p := asOpen(&mr.BasicMergeRequest)
	// A status can join only a pipeline of this project that ran on the head itself.
	if pipeline := mr.HeadPipeline; pipeline != nil && pipeline.SHA == mr.SHA && pipeline.ProjectID == mr.TargetProjectID {
		p.Pipeline = pipeline.ID
	}
	if mr.State == "merged" {
		// A fast-forward merge makes no commit of its own.
		p.MergeCommit, p.Base = cmp.Or(mr.MergeCommitSHA, mr.SquashCommitSHA, mr.SHA), mr.DiffRefs.BaseSha
		p.MergedAt = *cmp.Or(mr.MergedAt, mr.UpdatedAt, &time.Time{})
	}
	return p, nil
}

// asOpen converts all but the pipeline and what a merge adds.
func asOpen(mr *gl.BasicMergeRequest) forge.Pull {
	p := forge.Pull{
		Number: int(mr.IID), URL: mr.WebURL, Author: user(mr.Author), Head: mr.SHA, Target: mr.TargetBranch,
		Closed: mr.State == "closed" || mr.State == "merged", Updated: *cmp.Or(mr.UpdatedAt, &time.Time{}),
		Title: mr.Title, Body: mr.Description, Labels: mr.Labels,
	}
	if mr.SourceProjectID != 0 {
		p.Source.Name = mr.SourceBranch
	}
	if mr.SourceProjectID != mr.TargetProjectID {
		p.Source.Repo = strconv.FormatInt(mr.SourceProjectID, 10)
	}
	return p
}

// OpenPulls implements [forge.Client].
func (c *Client) OpenPulls(ctx context.Context) ([]forge.Pull, error) {
	options := &gl.ListProjectMergeRequestsOptions{ListOptions: everything, State: new("opened"), OrderBy: new("created_at"), Sort: new("asc")}
	listed := gl.Scan2(func(p page) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		return c.api.MergeRequests.ListProjectMergeRequests(c.config.Repo, options, gl.WithContext(ctx), p)
	})
	pulls, err := forge.Collect(listed, func(mr *gl.BasicMergeRequest) (forge.Pull, bool) { return asOpen(mr), true })
	return pulls, forge.Explain(err, "list the open merge requests of "+c.config.Repo, readAPI)
}

// MergedPulls implements [forge.Client].
func (c *Client) MergedPulls(ctx context.Context, commit string) ([]forge.Pull, error) {
	related := gl.Scan2(func(p page) ([]*gl.BasicMergeRequest, *gl.Response, error) {
		return c.api.Commits.ListMergeRequestsByCommit(c.config.Repo, commit, gl.WithContext(ctx), p)
	})
	numbers, err := forge.Collect(related, func(mr *gl.BasicMergeRequest) (int, bool) { return int(mr.IID), mr.State == "merged" })
	if err != nil {
		return nil, forge.Explain(err, "find the merge request of "+forge.Short(commit), readAPI)
	}
	pulls := make([]forge.Pull, len(numbers))
	for i, number := range numbers {
		if pulls[i], err = c.Pull(ctx, number); err != nil {
			return nil, err
		}
	}
	return pulls, nil
}

// Pushes implements [forge.Client].
func (c *Client) Pushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Bounded)
}

// RecentPushes implements [forge.Client].
func (c *Client) RecentPushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Newest)
}

func (c *Client) pushes(ctx context.Context, branch forge.Branch, limit forge.Limit[*gl.ProjectEvent]) iter.Seq2[forge.Push, error] {
	options := &gl.ListProjectVisibleEventsOptions{ListOptions: everything, Action: new(gl.PushedEventType), Sort: new("desc")}
	events := gl.Scan2(func(p page) ([]*gl.ProjectEvent, *gl.Response, error) {
		return c.api.Events.ListProjectVisibleEvents(cmp.Or(branch.Repo, c.config.Repo), options, gl.WithContext(ctx), p)
	})
	permission := readAPI
	if branch.Repo != "" {
		permission = "read access to the fork, project " + branch.Repo
	}
	return forge.ConvertPushes(branch, limit(events), permission, func(e *gl.ProjectEvent) (forge.Push, bool) {
		at, _ := time.Parse(time.RFC3339, e.CreatedAt) // Without a time, the push is taken to precede the merge.
		return forge.Push{
			By:     user(&gl.BasicUser{ID: e.AuthorID, Username: cmp.Or(e.Author.Username, e.AuthorUsername)}),
			Before: forge.CommitID(e.PushData.CommitFrom), After: forge.CommitID(e.PushData.CommitTo), At: at,
		}, e.PushData.RefType == "branch" && e.PushData.Ref == branch.Name
	})
}

var states = map[forge.State]gl.BuildStateValue{
	forge.Pending: gl.Running, forge.Success: gl.Success, forge.Failure: gl.Failed, forge.Error: gl.Failed,
}

// SetStatus implements [forge.Client].
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	options := &gl.SetCommitStatusOptions{State: states[status.State], Name: &status.Name, Description: new(forge.Shorten(status.Description, 255))}
	if status.URL != "" && len(status.URL) <= 255 {
		options.TargetURL = &status.URL
	}
	if status.Pipeline != 0 {
		options.PipelineID = &status.Pipeline
	}
	for attempt := 1; ; attempt++ {
		_, _, err := c.api.Commits.SetCommitStatus(c.config.Repo, commit, options, gl.WithContext(ctx))
		if status.State == forge.Pending && forge.IsStatus(err, http.StatusBadRequest) {
			return nil // It is running already, and GitLab refuses a step to the same state.
		}
		if forge.IsStatus(err, http.StatusNotFound) && options.Ref == nil && status.Pull != 0 {
			// GitLab looks for a branch that holds the commit, and the head of a fork is on none.
			options.Ref = new(c.config.PullRef(status.Pull))
			continue
		}
		// 409 means that another update of the commit's statuses is under way.
		if !forge.IsStatus(err, http.StatusConflict) || attempt >= 4 || forge.Sleep(ctx, time.Duration(attempt)*250*time.Millisecond) != nil {
			return forge.Explain(err, "set the status of "+forge.Short(commit), writeAPI)
		}
	}
}

func whoAmI(ctx context.Context, api *gl.Client) func() (forge.User, error) {
	return func() (forge.User, error) {
		self, _, err := api.Users.CurrentUser(gl.WithContext(ctx))
		if err != nil {
			return forge.User{}, err
		}
		return forge.NewUser(self.ID, self.Username), nil
	}
}

// Self implements [forge.Client].
func (c *Client) Self(ctx context.Context) (forge.User, error) {
	return c.self.Get(whoAmI(ctx, c.api))
}

// OwnAccounts implements [forge.Client].
func (c *Client) OwnAccounts(ctx context.Context) ([]forge.User, error) {
	return forge.OwnAccounts(c.config, readAPI,
		func() (forge.User, error) { return c.self.Require(whoAmI(ctx, c.api)) },
		func() (forge.User, error) { return c.teamsSelf.Require(whoAmI(ctx, c.teams)) })
}

func (c *Client) notes(ctx context.Context, number int) iter.Seq2[*gl.Note, error] {
	options := &gl.ListMergeRequestNotesOptions{ListOptions: everything, Sort: new("asc")}
	return gl.Scan2(func(p page) ([]*gl.Note, *gl.Response, error) {
		return c.api.Notes.ListMergeRequestNotes(c.config.Repo, int64(number), options, gl.WithContext(ctx), p)
	})
}

// Comments implements [forge.Client].
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	comments, err := forge.Collect(c.notes(ctx, number), func(n *gl.Note) (forge.Comment, bool) {
		return forge.Comment{ID: n.ID, By: forge.NewUser(n.Author.ID, n.Author.Username), Body: n.Body}, !n.System
	})
	return comments, forge.Explain(err, "list the comments", readAPI)
}

// WriteComment implements [forge.Client].
func (c *Client) WriteComment(ctx context.Context, number int, comment forge.Comment) error {
	if comment.ID != 0 {
		options := &gl.UpdateMergeRequestNoteOptions{Body: &comment.Body}
		_, _, err := c.api.Notes.UpdateMergeRequestNote(c.config.Repo, int64(number), comment.ID, options, gl.WithContext(ctx))
		return forge.Explain(err, "update the comment", writeAPI)
	}
	options := &gl.CreateMergeRequestNoteOptions{Body: &comment.Body}
	_, _, err := c.api.Notes.CreateMergeRequestNote(c.config.Repo, int64(number), options, gl.WithContext(ctx))
	return forge.Explain(err, "add a comment", writeAPI)
}
