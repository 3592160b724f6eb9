package gitlab

import (
	"cmp"
	"context"
	"slices"

	gl "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/remit/remit/internal/forge"
)

var shownStates = map[string]forge.State{"success": forge.Success, "failed": forge.Failure, "running": forge.Pending}

// Statuses implements [forge.Client]. GitLab lists the latest of each name in each of the commit's pipelines.
func (c *Client) Statuses(ctx context.Context, commit string, names []string) ([]forge.Status, error) {
	listed := gl.Scan2(func(p page) ([]*gl.CommitStatus, *gl.Response, error) {
		return c.api.Commits.GetCommitStatuses(c.config.Repo, commit, &gl.GetCommitStatusesOptions{ListOptions: everything}, gl.WithContext(ctx), p)
	})
	all, err := forge.Collect(listed, func(s *gl.CommitStatus) (*gl.CommitStatus, bool) { return s, slices.Contains(names, s.Name) })
	slices.SortFunc(all, func(a, b *gl.CommitStatus) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(b.ID, a.ID)) })
	var latest []forge.Status
	for _, s := range slices.CompactFunc(all, func(a, b *gl.CommitStatus) bool { return a.Name == b.Name }) {
		latest = append(latest, forge.Status{
			Name: s.Name, State: cmp.Or(shownStates[s.Status], forge.State(s.Status)), Description: s.Description, URL: s.TargetURL,
			Pipeline: s.PipelineID, By: forge.NewUser(s.Author.ID, s.Author.Username),
		})
	}
	return latest, forge.Explain(err, "read the statuses of "+forge.Short(commit), readAPI)
}

// AnswerStatusChecks answers those of a merge request's external status checks
// that have one of the names. Only Ultimate has them, so a refusal to list them means that there are none.
func (c *Client) AnswerStatusChecks(ctx context.Context, number int, head string, names []string, passed bool) error {
	listed := gl.Scan2(func(p page) ([]*gl.MergeStatusCheck, *gl.Response, error) {
		return c.api.ExternalStatusChecks.ListProjectMergeRequestExternalStatusChecks(c.config.Repo, int64(number), nil, gl.WithContext(ctx), p)
	})
	answer := "failed"
	if passed {
		answer = "passed"
	}
	due, err := forge.Collect(listed, func(check *gl.MergeStatusCheck) (int64, bool) {
		return check.ID, slices.Contains(names, check.Name) && check.Status != answer
	})
	if forge.IsRefusal(err) {
		return nil
	}
	for i := 0; err == nil && i < len(due); i++ {
		options := &gl.SetProjectMergeRequestExternalStatusCheckStatusOptions{SHA: &head, ExternalStatusCheckID: &due[i], Status: &answer}
		_, err = c.api.ExternalStatusChecks.SetProjectMergeRequestExternalStatusCheckStatus(c.config.Repo, int64(number), options, gl.WithContext(ctx))
	}
	return forge.Explain(err, "answer the external status check", writeAPI)
}
