// Package github is the [forge.Client] for GitHub and GitHub Enterprise.
package github

import (
	"context"
	"fmt"
	"iter"
	"net/http"
	"slices"
	"strings"
	"time"

	gh "github.com/google/go-github/v93/github"

	"github.com/remit/remit/internal/forge"
)

// The permissions of an App or a fine-grained token, as errors name them.
const (
	readContents  = `read access to the repository's "Contents"`
	readPulls     = `read access to the repository's "Pull requests"`
	writePulls    = `write access to the repository's "Pull requests"`
	writeStatuses = `write access to the repository's "Commit statuses"`
	readMembers   = `read access to the organisation's "Members" (scope read:org), which GITHUB_TOKEN cannot be given`
)

const pageSize = 100

// Client speaks to one repository.
type Client struct {
	config          forge.Config
	api, teams      *gh.Client
	owner, repo     string
	self, teamsSelf forge.Identity
}

// New returns a client for a normalised configuration.
func New(config forge.Config) (*Client, error) {
	c := &Client{config: config}
	c.owner, c.repo, _ = strings.Cut(config.Repo, "/")
	c.self.Learn(config.Self)
	var err error
	if c.api, err = openAPI(config, config.Token); err != nil {
		return nil, err
	}
	if c.teams, err = openAPI(config, config.TeamsToken); err != nil {
		return nil, err
	}
	return c, nil
}

func openAPI(config forge.Config, token string) (*gh.Client, error) {
	base := APIURL(config.URL)
	return gh.NewClient(gh.WithHTTPClient(config.HTTPClient(base, token)), gh.WithURLs(&base, nil), gh.WithDisableRateLimitCheck())
}

// APIURL knows that GitHub's hosted sites have an API host, and Enterprise Server an API path.
func APIURL(site string) string {
	if host, ok := strings.CutPrefix(site, "https://"); ok && (host == "github.com" || strings.HasSuffix(host, ".ghe.com")) {
		return "https://api." + host + "/"
	}
	return site + "/api/v3/"
}

func everything() *gh.ListOptions { return &gh.ListOptions{PerPage: pageSize} }

func user(u *gh.User) forge.User { return forge.NewUser(u.GetID(), u.GetLogin()) }

// Config implements [forge.Client].
func (c *Client) Config() forge.Config { return c.config }

// DefaultBranch implements [forge.Client].
func (c *Client) DefaultBranch(ctx context.Context) (string, error) {
	repo, _, err := c.api.Repositories.Get(ctx, c.owner, c.repo)
	return repo.GetDefaultBranch(), forge.Explain(err, "read the repository "+c.config.Repo, readContents)
}

// BranchTip implements [forge.Client].
func (c *Client) BranchTip(ctx context.Context, branch string) (string, error) {
	ref, _, err := c.api.Git.GetRef(ctx, c.owner, c.repo, "heads/"+branch)
	return ref.GetObject().GetSHA(), forge.Explain(err, "read the branch "+branch, readContents)
}

// Pull implements [forge.Client].
func (c *Client) Pull(ctx context.Context, number int) (forge.Pull, error) {
	pr, _, err := c.api.PullRequests.Get(ctx, c.owner, c.repo, number)
	if err != nil {
		return forge.Pull{}, forge.Explain(err, fmt.Sprintf("read pull request %d of %s", number, c.config.Repo), readPulls)
	}
	return pull(pr), nil
}

// OpenPulls implements [forge.Client].
func (c *Client) OpenPulls(ctx context.Context) ([]forge.Pull, error) {
	options := &gh.PullRequestListOptions{State: "open", Sort: "created", Direction: "asc", ListOptions: *everything()}
	listed := c.api.PullRequests.ListIter(ctx, c.owner, c.repo, options)
	pulls, err := forge.Collect(listed, func(pr *gh.PullRequest) (forge.Pull, bool) { return pull(pr), true })
	return pulls, forge.Explain(err, "list the open pull requests of "+c.config.Repo, readPulls)
}

func pull(pr *gh.PullRequest) forge.Pull {
	p := forge.Pull{
		Number: pr.GetNumber(), URL: pr.GetHTMLURL(), Author: user(pr.User),
		Head: pr.GetHead().GetSHA(), Target: pr.GetBase().GetRef(),
		Closed: pr.GetState() == "closed", Updated: pr.GetUpdatedAt().Time, Title: pr.GetTitle(), Body: pr.GetBody(),
	}
	if source := pr.GetHead().GetRepo(); source != nil {
		p.Source.Name = pr.GetHead().GetRef()
		if source.GetID() != pr.GetBase().GetRepo().GetID() {
			p.Source.Repo = source.GetFullName()
		}
	}
	if pr.MergedAt != nil { // Until then, merge_commit_sha is only a test merge.
		p.MergeCommit, p.MergedAt, p.Base = pr.GetMergeCommitSHA(), pr.MergedAt.Time, pr.GetBase().GetSHA()
	}
	for _, label := range pr.Labels {
		p.Labels = append(p.Labels, label.GetName())
	}
	return p
}

// MergedPulls implements [forge.Client].
func (c *Client) MergedPulls(ctx context.Context, commit string) ([]forge.Pull, error) {
	related := c.api.PullRequests.ListPullRequestsWithCommitIter(ctx, c.owner, c.repo, commit, everything())
	pulls, err := forge.Collect(related, func(pr *gh.PullRequest) (forge.Pull, bool) {
		return pull(pr), pr.MergedAt != nil
	})
	return pulls, forge.Explain(err, "find the pull request of "+forge.Short(commit), readPulls)
}

// Reviews implements [forge.Client].
func (c *Client) Reviews(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	listed := c.api.PullRequests.ListReviewsIter(ctx, c.owner, c.repo, pull.Number, everything())
	reviews, err := forge.Collect(listed, func(r *gh.PullRequestReview) (forge.Review, bool) {
		state := r.GetState()
		// A dismissed review no longer says which verdict it was. Either way it does not count.
		return forge.Review{
			By: user(r.User), Approved: state != "CHANGES_REQUESTED", Dismissed: state == "DISMISSED",
			At: r.GetSubmittedAt().Time, Commit: r.GetCommitID(), Movable: true,
		}, state == "APPROVED" || state == "CHANGES_REQUESTED" || state == "DISMISSED"
	})
	if err != nil || len(reviews) == 0 {
		return nil, forge.Explain(err, "list the reviews", readPulls)
	}
	events := c.api.Issues.ListIssueTimelineIter(ctx, c.owner, c.repo, pull.Number, everything())
	retargets, err := forge.Collect(events, func(e *gh.Timeline) (time.Time, bool) {
		return e.GetCreatedAt().Time, e.GetEvent() == "base_ref_changed" || e.GetEvent() == "automatic_base_change_succeeded"
	})
	if err != nil {
		return nil, forge.Explain(err, "read the pull request's timeline", readPulls)
	}
	return forge.OrderReviews(reviews, retargets), nil
}

// Pushes implements [forge.Client].
func (c *Client) Pushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Bounded)
}

// RecentPushes implements [forge.Client].
func (c *Client) RecentPushes(ctx context.Context, branch forge.Branch) iter.Seq2[forge.Push, error] {
	return c.pushes(ctx, branch, forge.Newest)
}

func (c *Client) pushes(ctx context.Context, branch forge.Branch, limit forge.Limit[*gh.RepositoryActivity]) iter.Seq2[forge.Push, error] {
	owner, repo, permission := c.owner, c.repo, readContents
	if branch.Repo != "" {
		owner, repo, _ = strings.Cut(branch.Repo, "/")
		permission = "read access to the fork " + branch.Repo
	}
	options := &gh.ListRepositoryActivityOptions{Ref: "refs/heads/" + branch.Name, Direction: "desc", PerPage: pageSize}
	activity := c.api.Repositories.ListRepositoryActivitiesIter(ctx, owner, repo, options)
	return forge.ConvertPushes(branch, limit(activity), permission, func(a *gh.RepositoryActivity) (forge.Push, bool) {
		return forge.Push{
			By:     forge.NewUser(a.Actor.GetID(), a.Actor.GetLogin()),
			Before: forge.CommitID(a.Before), After: forge.CommitID(a.After), At: a.GetTimestamp().Time,
		}, true
	})
}

// Teams implements [forge.Client].
func (c *Client) Teams(ctx context.Context) ([]string, error) {
	names, err := forge.Collect(c.teams.Teams.ListTeamsIter(ctx, c.owner, everything()), func(t *gh.Team) (string, bool) {
		return t.GetSlug(), true
	})
	return names, forge.Explain(err, "list the teams of "+c.owner, readMembers)
}

// Members implements [forge.Client]. GitHub includes the members of child
// teams, and leaves out people who were only invited.
func (c *Client) Members(ctx context.Context, team string) ([]forge.User, error) {
	path, err := c.config.TeamPath(team)
	if err != nil {
		return nil, err
	}
	org, slug, _ := strings.Cut(path, "/")
	listed := c.teams.Teams.ListTeamMembersBySlugIter(ctx, org, strings.ToLower(slug), &gh.TeamListTeamMembersOptions{ListOptions: *everything()})
	members, err := forge.Collect(listed, func(u *gh.User) (forge.User, bool) { return user(u), true })
	return members, forge.Explain(err, "list the members of "+path, readMembers)
}

// SetStatus implements [forge.Client].
func (c *Client) SetStatus(ctx context.Context, commit string, status forge.Status) error {
	// GitHub refuses a description with a character outside the Basic Multilingual Plane.
	description := string(slices.DeleteFunc([]rune(status.Description), func(r rune) bool { return r > 0xFFFF }))
	request := gh.RepoStatus{State: new(string(status.State)), Context: &status.Name, Description: new(forge.Shorten(description, 140))}
	if status.URL != "" {
		request.TargetURL = &status.URL
	}
	created, _, err := c.api.Repositories.CreateStatus(ctx, c.owner, c.repo, commit, request)
	c.self.Learn(user(created.GetCreator()))
	return forge.Explain(err, "set the status of "+forge.Short(commit), writeStatuses)
}

// Statuses implements [forge.Client]. The combined status does not say who posted each, so it reads them all, newest first.
func (c *Client) Statuses(ctx context.Context, commit string, names []string) ([]forge.Status, error) {
	listed := c.api.Repositories.ListStatusesIter(ctx, c.owner, c.repo, commit, everything())
	statuses, err := forge.LatestStatuses(listed, names, func(s *gh.RepoStatus) forge.Status {
		name := s.GetContext()
		// To GitHub, "REMIT" is a later status under the name "remit".
		if at := slices.IndexFunc(names, func(wanted string) bool { return strings.EqualFold(wanted, name) }); at >= 0 {
			name = names[at]
		}
		return forge.Status{Name: name, State: forge.State(s.GetState()), Description: s.GetDescription(), URL: s.GetTargetURL(), By: user(s.Creator)}
	})
	return statuses, forge.Explain(err, "read the statuses of "+forge.Short(commit), writeStatuses)
}

func whoAmI(ctx context.Context, api *gh.Client) func() (forge.User, error) {
	return func() (forge.User, error) {
		self, _, err := api.Users.Get(ctx, "")
		return user(self), err
	}
}

// Self implements [forge.Client].
func (c *Client) Self(ctx context.Context) (forge.User, error) {
	return c.self.Get(whoAmI(ctx, c.api))
}

// OwnAccounts implements [forge.Client]. A person's token may always ask whose
// it is. So a token that may not belongs to an App, which no team can hold.
func (c *Client) OwnAccounts(ctx context.Context) ([]forge.User, error) {
	orApp := func(user forge.User, err error) (forge.User, error) {
		if forge.IsStatus(err, http.StatusForbidden) {
			return forge.User{}, nil
		}
		return user, err
	}
	return forge.OwnAccounts(c.config, readContents,
		func() (forge.User, error) { return orApp(c.self.Require(whoAmI(ctx, c.api))) },
		func() (forge.User, error) { return orApp(c.teamsSelf.Require(whoAmI(ctx, c.teams))) })
}

// Comments implements [forge.Client].
func (c *Client) Comments(ctx context.Context, number int) ([]forge.Comment, error) {
	listed := c.api.Issues.ListCommentsIter(ctx, c.owner, c.repo, number, &gh.IssueListCommentsOptions{ListOptions: *everything()})
	comments, err := forge.Collect(listed, func(comment *gh.IssueComment) (forge.Comment, bool) {
		return forge.Comment{ID: comment.GetID(), By: user(comment.User), Body: comment.GetBody()}, true
	})
	return comments, forge.Explain(err, "list the comments", readPulls)
}

// WriteComment implements [forge.Client].
func (c *Client) WriteComment(ctx context.Context, number int, comment forge.Comment) error {
	request := gh.IssueCommentRequest{Body: comment.Body}
	if comment.ID != 0 {
		_, _, err := c.api.Issues.UpdateComment(ctx, c.owner, c.repo, comment.ID, request)
		return forge.Explain(err, "update the comment", writePulls)
	}
	created, _, err := c.api.Issues.CreateComment(ctx, c.owner, c.repo, number, request)
	c.self.Learn(user(created.GetUser()))
	return forge.Explain(err, "add a comment", writePulls)
}
