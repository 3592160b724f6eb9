package pr

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"strings"

	"github.com/remit/remit/internal/forge"
)

// StatusName is the commit status that the default branch's protection should require.
const StatusName = "remit"

// StatusNames gives the names under which a verdict is posted. A status belongs
// to a commit and not to a pull request, so the name says which branch it was
// judged for. Otherwise a pass for a harmless branch would open a protected one.
func (s Subject) StatusNames() []string {
	const maxName = 255 // GitHub and GitLab take no more.
	name := StatusName + "/" + s.Target
	if len(name) > maxName {
		digest := fmt.Sprintf("~%x", sha256.Sum256([]byte(s.Target)))
		name = strings.ToValidUTF8(name[:maxName-len(digest)], "") + digest
	}
	if s.DefaultTarget {
		return []string{StatusName, name}
	}
	return []string{name}
}

// Post sets the statuses on the commit that was judged, and brings the pull request's comment up to date.
func (o *Outcome) Post(ctx context.Context, client forge.Client, job Job) error {
	s := o.Subject
	err := job.setStatuses(ctx, client, s, o.state(), o.Verdict())
	key := "pr"
	switch {
	case s.Landed: // The record of the merged change stays as it is.
		key = "merged"
	case s.Queued:
		key = "queue"
	}
	body := o.Markdown(client.Config())
	switch {
	case s.Number == 0, s.Landed && !o.Refused():
		return err
	case s.Queued && o.state() == forge.Success:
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
	key := "pr"
	if s.Queued {
		key = "queue"
	}
	body := "### Remit: " + headings[forge.Error] + "\n\n" + forge.Block(forge.Shorten(cause.Error(), 2000))
	return errors.Join(
		job.setStatuses(ctx, client, s, forge.Error, "Could not decide: see the comment on the pull request."),
		forge.UpsertComment(ctx, client, s.Number, key, body))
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
	s := Subject{Number: pull.Number, Head: pull.Head, Target: pull.Target, DefaultTarget: err != nil || branch == pull.Target, Pipeline: pull.Pipeline, Landed: pull.Merged()}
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
