// Package forge is what Remit asks of GitHub, GitLab and Gitea, and tells them.
//
// [Client] is the same for each; package connect opens the right one. This
// package holds what does not differ: which approvals count ([Tally]), who
// pushed ([Pushers]), one comment kept up to date ([UpsertComment]), and an
// HTTP transport that obeys rate limits. An answer is whole or it is an error:
// no list is ever cut short silently.
package forge

import (
	"context"
	"iter"
	"strings"
	"time"
)

// Client speaks to one repository on one forge. It is safe for concurrent use.
type Client interface {
	// Config returns what the client was opened with.
	Config() Config
	DefaultBranch(ctx context.Context) (string, error)
	// BranchTip returns the commit that a branch points at now.
	BranchTip(ctx context.Context, branch string) (string, error)

	Pull(ctx context.Context, number int) (Pull, error)
	// OpenPulls lists the open pull requests, oldest first. [Pull.Pipeline] is not set in them.
	OpenPulls(ctx context.Context) ([]Pull, error)
	// MergedPulls returns the merged pull requests that the forge relates to a
	// commit. That is only a lead: package origin confirms it.
	MergedPulls(ctx context.Context, commit string) ([]Pull, error)
	// Reviews returns the verdicts on a pull request, oldest first.
	Reviews(ctx context.Context, pull Pull) ([]Review, error)
	// Pushes yields the recorded pushes to a branch, newest first.
	Pushes(ctx context.Context, branch Branch) iter.Seq2[Push, error]
	// RecentPushes is Pushes, but looks only at the newest [RecentActivity]
	// entries of the forge's record. Gitea and GitLab cannot filter that record
	// by branch, so Pushes reads all of it when the branch is not in it.
	RecentPushes(ctx context.Context, branch Branch) iter.Seq2[Push, error]

	// Teams names the teams of the repository's organisation.
	Teams(ctx context.Context) ([]string, error)
	// Members lists a team: "platform" in the repository's organisation, or
	// "acme/platform". GitLab also takes "/acme", a top-level group, and a role
	// such as "@@maintainer".
	Members(ctx context.Context, team string) ([]User, error)

	// SetStatus sets or replaces the commit's status of that name.
	SetStatus(ctx context.Context, commit string, status Status) error
	// Statuses returns the commit's latest status under each of the names that it has one for.
	Statuses(ctx context.Context, commit string, names []string) ([]Status, error)
	// Self returns the token's account, or the zero User if the forge does not say.
	Self(ctx context.Context) (User, error)
	// OwnAccounts returns the accounts behind both of the client's tokens, which
	// must never count as a team's members. It fails if the forge does not name
	// one that could be in a team.
	OwnAccounts(ctx context.Context) ([]User, error)
	Comments(ctx context.Context, number int) ([]Comment, error)
	// WriteComment creates the comment if its ID is 0, and replaces it otherwise.
	WriteComment(ctx context.Context, number int, comment Comment) error

	Proposer
}

// User is an account. The zero User is one that was deleted or that the forge did not name.
type User struct {
	// ID identifies the account. A login does not: it can pass to someone else.
	ID int64 `json:"id"`
	// Login is in lower case.
	Login string `json:"login"`
}

// NewUser normalises an account as a forge reports it.
func NewUser(id int64, login string) User {
	if id == 0 || login == "" {
		return User{}
	}
	return User{ID: id, Login: strings.ToLower(login)}
}

// Is reports whether both are the same, known account.
func (u User) Is(other User) bool { return u.ID != 0 && u.ID == other.ID }

// String gives the login, or a phrase that no login can equal.
func (u User) String() string {
	if u.ID == 0 {
		return "(deleted account)"
	}
	return u.Login
}

// Branch is a branch in the repository or in a fork of it.
type Branch struct {
	// Repo is the fork, as the forge's API names it. Empty means the repository itself.
	Repo string
	// Name is empty if the forge no longer knows the branch, as when its fork was deleted.
	Name string
}

// Pull is a pull request, or on GitLab a merge request.
type Pull struct {
	Number int
	URL    string
	Author User
	Source Branch
	// Head is the last commit of the pull request; of a merged one, the last that was merged.
	Head string
	// Target is the name of the branch that it would change.
	Target string
	// Closed says that it is no longer open, whether it was merged or not.
	Closed bool
	// Updated is when the forge last recorded a change to it.
	Updated time.Time

	// MergeCommit is the commit on Target that ends the merged change. It is empty until the merge.
	MergeCommit string
	MergedAt    time.Time
	// Base is a commit of Target from before the merge, if the forge names one.
	Base string

	// Pipeline is the GitLab pipeline that decides whether it may merge.
	Pipeline int64

	// The author can type whatever they like into the rest.

	Title  string
	Body   string
	Labels []string
}

// Merged reports whether the pull request was merged.
func (p Pull) Merged() bool { return p.MergeCommit != "" }

// Review is a verdict on a pull request. A review that only comments is none.
type Review struct {
	By User
	// Approved is false for a request for changes.
	Approved  bool
	Dismissed bool
	At        time.Time
	// Commit is the head that was reviewed.
	Commit string
	// Inferred says that Commit was worked out from the time, as GitLab records none.
	Inferred bool
	// Movable says that the forge may have moved Commit to a later head, as GitHub does after a rebase.
	Movable bool
	// Carried says that the head differs from Commit only by updates from the target branch.
	Carried bool
	// Retargeted says that the pull request's target changed afterwards.
	Retargeted bool
}

// Push is one move of a branch, by an account that the forge authenticated.
type Push struct {
	By User
	// Before is empty when the push created the branch.
	Before string
	// After is empty when the push deleted it.
	After string
	At    time.Time
}

// CommitID returns id, or "" for the zeros that stand for no commit.
func CommitID(id string) string {
	if strings.Trim(id, "0") == "" {
		return ""
	}
	return id
}

// State is the outcome that a commit status shows.
type State string

// Only Success satisfies a required status. Error means "could not decide".
const (
	Pending State = "pending"
	Success State = "success"
	Failure State = "failure"
	Error   State = "error"
)

// Status is a commit status. Clients shorten Description to the forge's limit.
type Status struct {
	Name        string
	State       State
	Description string
	URL         string
	// Pipeline is the GitLab pipeline that the status joins; see [Pull].
	Pipeline int64
	// Pull is the number of the pull request whose head the commit is, or 0.
	Pull int
	// By is who posted it, in what [Client.Statuses] returns.
	By User
}

// Comment is a comment on a pull request's conversation.
type Comment struct {
	ID   int64
	By   User
	Body string
}
