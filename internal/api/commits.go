package api

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"regexp"

	"github.com/remit/remit/internal/diag"
)

// CommitPath answers with a [CommitStatus].
const CommitPath = ChannelsPath + "/:channel/commits/:commit"

// CommitState says how far a commit of the policy has come in a channel.
type CommitState string

// The states of a commit.
const (
	// CommitPending is also the state of a commit that the server has never seen.
	CommitPending CommitState = "pending"
	// CommitServed means that the channel serves the policy as it was at the commit, or at a descendant of it.
	CommitServed CommitState = "served"
	// CommitFailed means that no build with the commit in it has passed, and the newest one failed.
	CommitFailed CommitState = "failed"
	// CommitSuperseded means that the channel has moved on to a release that is not known to include it.
	CommitSuperseded CommitState = "superseded"
)

// CommitStatus says whether a channel serves a commit of the policy.
type CommitStatus struct {
	State CommitState `json:"state"`
	// Sequence is that of the channel's newest release, or 0 if it has none.
	Sequence uint64 `json:"sequence"`
	// Error says why the build failed.
	Error string `json:"error,omitempty"`
}

var commitPattern = regexp.MustCompile(`^[0-9a-f]{7,64}$`)

// CheckCommit refuses what is not the id of a commit, whole or shortened.
func CheckCommit(commit string) error {
	if commitPattern.MatchString(commit) {
		return nil
	}
	return diag.WithHint(fmt.Errorf("%.80q is not the id of a commit", commit), "give at least 7 of its digits, as from git rev-parse HEAD")
}

// CommitStatus asks whether a channel serves a commit.
func (c *Client) CommitStatus(ctx context.Context, channel, commit string) (CommitStatus, error) {
	var status CommitStatus
	err := c.Do(ctx, http.MethodGet, ChannelsPath+"/"+url.PathEscape(channel)+"/commits/"+url.PathEscape(commit), nil, &status)
	if Status(err) == http.StatusNotFound {
		err = diag.WithHint(fmt.Errorf("ask about a commit: %w", err), "upgrade the server, and check that --server names remit serve itself")
	}
	return status, err
}
