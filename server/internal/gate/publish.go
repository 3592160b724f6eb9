package gate

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

// decision is an outcome, or else the error that kept the gate from one.
type decision struct {
	subject pr.Subject
	seen    *observer
	facts   *pr.Facts
	outcome *pr.Outcome
	saved   []byte
	err     error
}

func (d decision) state() forge.State {
	if d.err != nil {
		return forge.Error
	}
	return d.outcome.State()
}

// decide judges the facts, unless gathering them failed. Subject is what was to be judged.
func (r *run) decide(ctx context.Context, seen *observer, subject pr.Subject, facts *pr.Facts, err error) decision {
	if err != nil {
		return decision{subject: subject, seen: seen, err: err}
	}
	d := decision{subject: facts.Subject, seen: seen, facts: facts}
	outcome, err := pr.Decide(ctx, r.policy, facts, time.Now())
	if err == nil {
		d.saved, err = facts.Save(r.policy.Cluster)
	}
	if d.err = err; err == nil {
		// The bundles may be those of an earlier release with the same content.
		outcome.Sequence, d.outcome = r.release.Sequence, outcome
	}
	return d
}

// thread names the decisions on one subject. Its page stays the same, so a status need not be posted again for it.
func (r *repository) thread(s pr.Subject) string {
	return digest(r.id, s.Number, s.Head, s.Target, s.Landed)
}

func (r *repository) pageURL(thread string) string {
	if r.Routing.URL == "" {
		return ""
	}
	return r.Routing.URL + "/decisions/" + thread
}

// publish stores a decision's page, and then makes the forge show it.
func (r *run) publish(ctx context.Context, d decision) error {
	row, err := r.describe(ctx, d)
	if err != nil {
		return err
	}
	if err := r.update(ctx, func(tx *store.Tx) error { return tx.PutGateDecision(ctx, row) }); err != nil {
		return err
	}
	r.metrics.decisions.WithLabelValues(r.place.Repo, string(d.state())).Inc()
	s, job := d.subject, pr.Job{Link: r.pageURL(row.Thread)}
	shown, err := r.client.Statuses(ctx, s.Head, s.StatusNames())
	if err != nil {
		return err
	}
	client := &poster{Client: r.client, run: r, subject: s, shown: shown}
	if d.err != nil {
		err = s.PostFailure(ctx, client, job, d.err)
	} else {
		err = d.outcome.Post(ctx, client, job)
	}
	if checker, ok := r.client.(statusChecker); ok && err == nil && !s.Landed {
		err = checker.AnswerStatusChecks(ctx, s.Number, s.Head, s.StatusNames(), d.state() == forge.Success)
	}
	return err
}

// statusChecker is a forge that has external status checks, as GitLab Ultimate does.
type statusChecker interface {
	AnswerStatusChecks(ctx context.Context, number int, head string, names []string, passed bool) error
}

// poster sets only the statuses that the forge does not show already, and reports one that somebody else set.
type poster struct {
	forge.Client
	run      *run
	subject  pr.Subject
	shown    []forge.Status
	reported bool
}

func (p *poster) SetStatus(ctx context.Context, commit string, want forge.Status) error {
	// Every forge keeps a description of this length as it is, so that it can be compared.
	want.Description = forge.Shorten(want.Description, 140)
	at := slices.IndexFunc(p.shown, func(s forge.Status) bool { return s.Name == want.Name })
	if at < 0 {
		return p.Client.SetStatus(ctx, commit, want)
	}
	shown := p.shown[at]
	self, err := p.Self(ctx)
	if err != nil {
		return err
	}
	if shows(shown, want, self) && shown.Description == want.Description && shown.URL == want.URL {
		return nil
	}
	if err := p.Client.SetStatus(ctx, commit, want); err != nil {
		return err
	}
	// The write has named the account, if the token may not ask for it.
	if self, err = p.Self(ctx); err != nil || p.reported || !isForeign(shown, self) {
		return err
	}
	p.reported = true
	return p.run.reportForged(ctx, p.subject, shown, want)
}

func isForeign(s forge.Status, self forge.User) bool { return self.ID != 0 && !s.By.Is(self) }

// shows reports whether a status is the gate's own, and lets through exactly what the wanted one would.
func shows(shown, want forge.Status, self forge.User) bool {
	// GitLab has one state for "refused" and "could not decide", and a new pipeline starts without the status.
	refuses := func(state forge.State) bool { return state == forge.Failure || state == forge.Error }
	sameState := shown.State == want.State || refuses(shown.State) && refuses(want.State)
	return sameState && !isForeign(shown, self) && (want.Pipeline == 0 || shown.Pipeline == want.Pipeline)
}

func (r *run) reportForged(ctx context.Context, s pr.Subject, forged, right forge.Status) error {
	r.metrics.corrections.WithLabelValues(r.place.Repo, "status").Inc()
	alert := notice.Alert{
		Title: "somebody else posted the gate's status",
		Text: fmt.Sprintf("%s set the status %s of commit %s in %s to %s.\nOnly the gate should post it. It was put right: %s",
			forged.By, forged.Name, forge.Short(s.Head), r.place.Repo, forged.State, right.Description),
		Forge: s.URL, Page: right.URL,
	}
	return r.update(ctx, func(tx *store.Tx) error { return r.report(ctx, tx, "status-corrected", alert, nil) })
}

// report logs an alert, adds it to the audit trail, and tells the teams' channels and the fallback ones.
func (r *run) report(ctx context.Context, tx *store.Tx, action string, alert notice.Alert, teams []string) error {
	r.Log.Warn(alert.Title, "repository", r.place.Repo, "detail", alert.Text)
	now := time.Now()
	if err := tx.AuditGate(ctx, action, r.place.Repo, forge.Shorten(alert.Text, 1000), now); err != nil {
		return err
	}
	channels := slices.Concat(r.Routing.ChannelsOf(teams), r.Routing.Fallback)
	for _, channel := range slices.Compact(slices.Sorted(slices.Values(channels))) {
		if err := outbox.AnnounceAlert(ctx, tx, channel, alert, now); err != nil {
			return err
		}
	}
	return nil
}
