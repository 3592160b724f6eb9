package pr

import (
	"context"
	"errors"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
)

// StatusNames gives the names under which the verdict on a subject is posted.
func (s Subject) StatusNames() []string { return forge.StatusNames(s.Target, s.DefaultTarget) }

// Post sets the statuses on the commit that was judged, and brings the pull request's comment up to date.
func (o *Outcome) Post(ctx context.Context, client forge.Client, job Job) error {
	s := o.Subject
	err := job.setStatuses(ctx, client, s, o.State(), o.Verdict())
	key, body := s.commentKey(), o.Markdown(client.Config())
	switch {
	case s.Number == 0, s.Landed && !o.Refused():
		return err
	case s.Queued && o.State() == forge.Success:
		return errors.Join(err, forge.UpdateComment(ctx, client, s.Number, key, body))
	}
	return errors.Join(err, forge.UpsertComment(ctx, client, s.Number, key, body))
}

// PostFailure marks a pull request that could not be judged, so that an earlier pass does not stand.
func PostFailure(ctx context.Context, client forge.Client, job Job, cause error) error {
	s, err := job.subject(ctx, client)
	if err != nil {
		return err
	}
	s.Landed = false // The job was for the pull request, whatever has become of that.
	return s.PostFailure(ctx, client, job, cause)
}

// PostFailure marks a subject that could not be judged.
func (s Subject) PostFailure(ctx context.Context, client forge.Client, job Job, cause error) error {
	if s.Number == 0 {
		return job.setStatuses(ctx, client, s, forge.Error, "Could not decide.")
	}
	text := forge.Shorten(cause.Error(), 2000) + "\n" + forge.Shorten(diag.Hint(cause), 500)
	return errors.Join(
		job.setStatuses(ctx, client, s, forge.Error, "Could not decide: see the comment on the pull request."),
		forge.UpsertComment(ctx, client, s.Number, s.commentKey(), "### Remit: "+headings[forge.Error]+"\n\n"+forge.Block(text)))
}

// commentKey keeps the verdict on the merge, or on the queue's commit, from replacing the one on the pull request.
func (s Subject) commentKey() string {
	switch {
	case s.Landed:
		return "merged"
	case s.Queued:
		return "queue"
	}
	return "pr"
}

// SubjectOf says where the statuses of an open pull request go, without judging it.
func SubjectOf(pull forge.Pull, defaultBranch string) Subject {
	return Subject{Number: pull.Number, URL: pull.URL, Head: pull.Head, Target: pull.Target, DefaultTarget: pull.Target == defaultBranch, Pipeline: pull.Pipeline}
}

// Introduce lets a Gitea client learn its own account where the token may not
// ask for it: the reply to a pending status names whoever posted it.
func Introduce(ctx context.Context, client forge.Client, job Job) error {
	if kind := client.Config().Kind; kind != forge.Gitea && kind != forge.Forgejo {
		return nil
	}
	if self, err := client.Self(ctx); err != nil || self.ID != 0 {
		return err
	}
	s, err := job.subject(ctx, client)
	if err != nil {
		return err
	}
	if s.Landed {
		return nil
	}
	return job.setStatuses(ctx, client, s, forge.Pending, "The check is running.")
}

// subject says where the statuses of a job go, without judging anything.
func (job Job) subject(ctx context.Context, client forge.Client) (Subject, error) {
	pull, err := client.Pull(ctx, job.Number)
	if err != nil {
		return Subject{}, err
	}
	// Nothing but a verdict passes, so in doubt the default branch's status is set too.
	branch, err := client.DefaultBranch(ctx)
	if err != nil {
		branch = pull.Target
	}
	s := SubjectOf(pull, branch)
	s.Landed = pull.Merged()
	if job.Queued != "" {
		s.Head, s.Queued = job.Queued, true
	}
	return s, nil
}

func (job Job) setStatuses(ctx context.Context, client forge.Client, s Subject, state forge.State, description string) error {
	// With no pipeline on the commit, GitLab would make one of this status alone,
	// and that could satisfy "Pipelines must succeed" in place of the real one.
	if job.MergedResult && s.Pipeline == 0 {
		return nil
	}
	var errs []error
	for _, name := range s.StatusNames() {
		status := forge.Status{Name: name, State: state, Description: description, URL: job.Link, Pipeline: s.Pipeline, Pull: s.Number}
		if err := client.SetStatus(ctx, s.Head, status); err != nil && (len(errs) == 0 || errs[0].Error() != err.Error()) {
			errs = append(errs, err)
		}
	}
	return errors.Join(errs...)
}
