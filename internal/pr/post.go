package pr

import (
	"context"
	"errors"
	"slices"

	"github.com/remit/remit/internal/forge"
)

// StatusName is the commit status that branch protection should require.
const StatusName = "remit"

// Post sets the status on the commit that was judged, and brings the pull request's comment up to date.
func (o *Outcome) Post(ctx context.Context, client forge.Client, job Job) error {
	status := forge.Status{Name: StatusName, State: o.state(), Description: o.Verdict(), URL: job.Link, Pipeline: o.Subject.Pipeline}
	err := setStatus(ctx, client, status, o.Subject.Head, job.Queued)
	switch s := o.Subject; {
	case s.Number > 0 && !s.Landed:
		return errors.Join(err, forge.UpsertComment(ctx, client, s.Number, "pr", o.Markdown(client.Config())))
	case s.Number > 0 && o.Refused(): // The record of the merged change stays as it is.
		return errors.Join(err, forge.UpsertComment(ctx, client, s.Number, "merged", o.Markdown(client.Config())))
	}
	return err
}

// PostFailure marks a pull request that could not be judged, so that an earlier pass does not stand.
func PostFailure(ctx context.Context, client forge.Client, job Job, cause error) error {
	pull, err := client.Pull(ctx, job.Number)
	if err != nil {
		return err
	}
	status := forge.Status{Name: StatusName, State: forge.Error, Description: "Could not decide: see the job's log.", URL: job.Link, Pipeline: pull.Pipeline}
	body := "### Remit: " + headings[forge.Error] + "\n\n" + forge.Block(forge.Shorten(cause.Error(), 2000))
	return errors.Join(setStatus(ctx, client, status, pull.Head, job.Queued), forge.UpsertComment(ctx, client, pull.Number, "pr", body))
}

func setStatus(ctx context.Context, client forge.Client, status forge.Status, commits ...string) (err error) {
	for _, commit := range slices.Compact(commits) {
		if commit != "" {
			err = errors.Join(err, client.SetStatus(ctx, commit, status))
		}
	}
	return err
}
