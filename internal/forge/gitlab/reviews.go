package gitlab

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// version is a head that a merge request had, and since when.
type version struct {
	head  string
	since time.Time
}

// Reviews implements [forge.Client]. GitLab records no commit with an approval,
// and on the Free tier keeps it across pushes. So each is tied to the head that
// was current when it was given.
func (c *Client) Reviews(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	approvals, _, err := c.api.MergeRequests.GetMergeRequestApprovals(c.config.Repo, int64(pull.Number), gl.WithContext(ctx))
	if err != nil || len(approvals.ApprovedBy) == 0 {
		return nil, forge.Explain(err, "list the approvals", readAPI)
	}
	versions, err := c.versions(ctx, pull)
	if err != nil {
		return nil, err
	}
	var reviews []forge.Review
	for _, approval := range approvals.ApprovedBy {
		if approval.ApprovedAt == nil {
			return nil, diag.WithHint(errors.New("this GitLab does not say when an approval was given, so none can be tied to a commit"),
				"upgrade to a version whose approvals API has approved_at")
		}
		review := forge.Review{By: user(approval.User), Approved: true, At: *approval.ApprovedAt, Inferred: true}
		for _, v := range versions {
			if v.since.Before(review.At) {
				review.Commit = v.head
			}
		}
		reviews = append(reviews, review)
	}
	retargets, err := forge.Collect(c.notes(ctx, pull.Number), func(n *gl.Note) (time.Time, bool) {
		if !n.System || n.CreatedAt == nil {
			return time.Time{}, false
		}
		return *n.CreatedAt, strings.HasPrefix(n.Body, "changed target branch from") ||
			strings.Contains(n.Body, "This merge request now targets the")
	})
	if err != nil {
		return nil, forge.Explain(err, "read the merge request's history", readAPI)
	}
	objections, err := c.objections(ctx, pull)
	return append(forge.OrderReviews(reviews, retargets), objections...), err
}

// versions returns the merge request's heads, oldest first.
func (c *Client) versions(ctx context.Context, pull forge.Pull) ([]version, error) {
	options := &gl.GetMergeRequestDiffVersionsOptions{ListOptions: everything}
	listed := gl.Scan2(func(p page) ([]*gl.MergeRequestDiffVersion, *gl.Response, error) {
		return c.api.MergeRequests.GetMergeRequestDiffVersions(c.config.Repo, int64(pull.Number), options, gl.WithContext(ctx), p)
	})
	versions, err := forge.Collect(listed, func(v *gl.MergeRequestDiffVersion) (version, bool) {
		if v.CreatedAt == nil {
			return version{}, false
		}
		return version{v.HeadCommitSHA, *v.CreatedAt}, true
	})
	if err != nil {
		return nil, forge.Explain(err, "list the merge request's versions", readAPI)
	}
	slices.SortStableFunc(versions, func(a, b version) int { return a.since.Compare(b.since) })
	if len(versions) == 0 || versions[len(versions)-1].head != pull.Head {
		return nil, diag.WithHint(fmt.Errorf("%w, %s", forge.ErrNotYet, forge.Short(pull.Head)), "run the check again")
	}
	return versions, nil
}

// objections returns the standing requests for changes, which GitLab keeps apart from approvals.
func (c *Client) objections(ctx context.Context, pull forge.Pull) ([]forge.Review, error) {
	listed := gl.Scan2(func(p page) ([]*gl.MergeRequestReviewer, *gl.Response, error) {
		return c.api.MergeRequests.GetMergeRequestReviewers(c.config.Repo, int64(pull.Number), gl.WithContext(ctx), p)
	})
	reviews, err := forge.Collect(listed, func(r *gl.MergeRequestReviewer) (forge.Review, bool) {
		return forge.Review{By: user(r.User)}, r.State == "requested_changes"
	})
	return reviews, forge.Explain(err, "list the reviewers", readAPI)
}
