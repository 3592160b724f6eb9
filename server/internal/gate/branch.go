package gate

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/evidence"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/isolate"
	"github.com/remit/remit/server/internal/store"
)

// patience is how long the gate tries to get the facts of a change that landed, before it signs that it did not observe it.
const patience = 10 * time.Minute

// branchState is how far the gate has followed a branch.
type branchState struct {
	// Last is where the last statement ends, and Serial is that statement's.
	Last   string `json:"last"`
	Serial int64  `json:"serial"`
	// Seen is a later tip, and SeenAt is when the gate first saw it.
	Seen   string    `json:"seen,omitempty"`
	SeenAt time.Time `json:"seenAt,omitzero"`
	// FailingSince is when the attempts began that have not got the facts of a change.
	FailingSince time.Time `json:"failingSince,omitzero"`
	Tag          tagState  `json:"tag,omitzero"`
}

// branch is one run's work on a gated branch.
type branch struct {
	*run
	name, tip string
	// tagged says that the gate's tag follows this branch.
	tagged bool
	state  branchState
}

// followBranch signs a statement on each change that has landed since the last, and brings the tag up to date.
func (r *run) followBranch(ctx context.Context, name string) (next time.Time, err error) {
	b := &branch{run: r, name: name}
	if err := r.load(ctx, "branch/"+name, &b.state); err != nil {
		return next, err
	}
	b.tagged = name == r.gate.TagBranch(r.defaultBranch)
	if b.tip, err = r.client.BranchTip(ctx, name); isGone(err) {
		return next, nil // It is yet to be made. If it comes back, it goes on from its last statement.
	} else if err != nil {
		return next, err
	}
	if err := b.checkTagBranch(ctx); err != nil {
		return next, err
	}
	if err := b.start(ctx); err != nil {
		return next, err
	}
	for err == nil && next.IsZero() && b.state.Last != b.tip {
		next, err = b.signNext(ctx)
	}
	// A tag that somebody moved is put right even while a change cannot be judged.
	if b.tagged && ctx.Err() == nil {
		err = errors.Join(err, b.keepTag(ctx))
	}
	return next, err
}

// commit stores the state, along with whatever else must happen with it or not at all.
func (b *branch) commit(ctx context.Context, with func(*store.Tx) error) error {
	before := b.state
	err := b.update(ctx, func(tx *store.Tx) error {
		if with != nil {
			if err := with(tx); err != nil {
				return err
			}
		}
		return b.save(ctx, tx, "branch/"+b.name, b.state)
	})
	if err != nil {
		b.state = before
	}
	return err
}

// start gives a branch that is new to the gate its first statement, and its tag a place to start from.
// That is where the tag is if the gate's key put it there, so that a lost database launders nothing.
func (b *branch) start(ctx context.Context) error {
	newTag := b.tagged && b.state.Tag.Commit == ""
	if b.state.Last == "" {
		first, reason := b.tip, "The gate began to watch the branch at this commit."
		if newTag {
			found, err := b.findTag(ctx)
			if err != nil {
				return err
			}
			if found.id != "" && found.signed == nil {
				err := fmt.Errorf("the tag %s exists and the gate's key did not sign it, so the gate cannot tell what was deployed", b.gate.Tag.Name)
				return diag.WithHint(err, "check that the branch's tip may be deployed, and then delete the tag")
			}
			if found.signed != nil {
				first, reason = found.signed.Commit, "The gate found its tag at this commit, and has no earlier record."
			}
		}
		verdict := b.newVerdict(pr.Landing{Branch: b.name, Commit: first})
		verdict.Result, verdict.Reason = evidence.NotObserved, reason
		if err := b.sign(ctx, verdict, nil, nil); err != nil {
			return err
		}
	}
	if !newTag {
		return nil
	}
	b.state.Tag = tagState{Commit: b.state.Last, Serial: b.state.Serial}
	return b.commit(ctx, nil)
}

// signNext judges and signs the next change. If that must wait, it says until when.
func (b *branch) signNext(ctx context.Context) (wait time.Time, err error) {
	seen := b.observe(forge.Pull{})
	g, err := b.gatherer(ctx, seen, b.tip)
	if err != nil {
		return wait, err
	}
	if _, err := g.Repo.Resolve(ctx, b.tip); err != nil { // The branch was rewritten just now, or git lags behind the API.
		return wait, err
	}
	landing, err := g.NextLanding(ctx, b.name, b.state.Last, b.tip)
	var facts *pr.Facts
	if err == nil && landing.Number == 0 {
		if wait, err = b.settle(ctx, g.Repo, landing.Commit); err != nil || !wait.IsZero() {
			return wait, err
		}
	}
	if err == nil {
		facts, err = g.Landed(ctx, landing)
	}
	subject := pr.Subject{Number: landing.Number, Target: b.name, DefaultTarget: b.name == b.defaultBranch, Base: landing.Previous, Head: landing.Commit, Landed: true}
	d := b.decide(ctx, seen, subject, facts, err)
	verdict, err := b.verdictOn(ctx, landing, d)
	if err := interrupted(ctx, errors.Join(d.err, err)); err != nil {
		return wait, err
	}
	stillPatient := b.state.FailingSince.IsZero() || time.Since(b.state.FailingSince) < patience
	if cause := b.mayYetBeKnown(d, verdict, err); cause != nil && stillPatient {
		if b.state.FailingSince.IsZero() {
			b.state.FailingSince = time.Now()
		}
		return wait, errors.Join(fmt.Errorf("judge %s: %w", forge.Short(landing.Commit), cause), b.commit(ctx, nil))
	}
	b.state.FailingSince = time.Time{} // The next change gets its own patience.
	// The statement is what counts, so a forge that takes no status on the branch does not hold it up.
	if err := b.publish(ctx, d); err != nil {
		b.Log.Warn("the verdict on a commit that landed was not posted", "repository", b.place.Repo, "commit", landing.Commit, "error", err)
	}
	return wait, b.sign(ctx, verdict, d.saved, func(tx *store.Tx) error {
		if verdict.Result == evidence.Passed || b.tagged { // The tag has news of its own.
			return nil
		}
		alert := b.alertOn(verdict, "a change landed without authority", "")
		if verdict.Result == evidence.NotObserved {
			alert.Title = "a change landed that could not be judged"
		}
		return b.report(ctx, tx, "landed-"+string(verdict.Result), alert, b.teamsOf(verdict))
	})
}

// settle says until when a direct push must wait, since the forge may not have recorded the merge that it really is.
func (b *branch) settle(ctx context.Context, repo *gitrepo.Repo, commit string) (until time.Time, err error) {
	if b.state.Seen == "" || !repo.Contains(ctx, b.state.Seen, commit) {
		b.state.Seen, b.state.SeenAt = b.tip, time.Now()
		if err := b.commit(ctx, nil); err != nil {
			return until, err
		}
	}
	if settled := b.state.SeenAt.Add(time.Duration(b.Routing.Settle)); time.Now().Before(settled) {
		return settled, nil
	}
	return until, nil
}

// mayYetBeKnown returns why a verdict is incomplete, if another attempt could mend that.
func (b *branch) mayYetBeKnown(d decision, verdict evidence.Verdict, verdictErr error) error {
	switch {
	case errors.Is(d.err, isolate.ErrStopped) && b.job.Attempts > 0: // The same commit stops it every time.
		return nil
	case d.err != nil:
		return d.err
	case verdictErr != nil:
		return verdictErr
	case verdict.Result == evidence.NotObserved && len(d.facts.Refusals) > 0:
		return errors.New(verdict.Reason)
	}
	return nil
}

func (b *branch) alertOn(v evidence.Verdict, title, next string) notice.Alert {
	what, link := "Commit "+forge.Short(v.Commit)+", a direct push", b.place.CommitURL(v.Commit)
	if v.Pull > 0 {
		what, link = fmt.Sprintf("Commit %s, from pull request %d", forge.Short(v.Commit), v.Pull), b.place.PullURL(v.Pull)
	}
	if v.Author.ID != 0 {
		what += " by " + v.Author.Login
	}
	text := fmt.Sprintf("%s, is on %s of %s.\n%s\n%s", what, b.name, b.place.Repo, v.Reason, next)
	for _, f := range v.Findings {
		text += "\n" + f.String()
	}
	thread := b.thread(pr.Subject{Number: v.Pull, Head: v.Commit, Target: b.name, Landed: true})
	return notice.Alert{Title: title, Text: text, Forge: link, Page: b.pageURL(thread)}
}
