package gate

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/store"
)

// basis is what the last decision on a pull request rested on, and what it was.
type basis struct {
	// Inputs, Reviews and each of Teams are digests.
	Inputs  string            `json:"inputs"`
	Reviews string            `json:"reviews,omitempty"`
	Teams   map[string]string `json:"teams,omitempty"`
	// Timed says that the same facts may give another verdict at another time.
	Timed bool `json:"timed,omitempty"`

	Thread   string      `json:"thread"`
	State    forge.State `json:"state"`
	Statuses []string    `json:"statuses"`
	// Approved says that some approval counted.
	Approved bool `json:"approved,omitempty"`
	// Failures counts the attempts in a row that could not decide.
	Failures int `json:"failures,omitempty"`
}

func basisOf(known store.GatePull) (b basis) {
	_ = json.Unmarshal([]byte(known.Basis), &b) // Without one, the pull request is judged.
	return b
}

// inputs identifies what a decision takes from the list of pull requests, the target and the policy.
func (r *run) inputs(pull forge.Pull, tip string) string {
	return digest(pull.Head, pull.Target, pull.Author, pull.Title, pull.Body, strings.Join(pull.Labels, "\n"), tip, r.defaultBranch, r.release.Revisions, r.gate.Tag)
}

// isGone recognises a pull request that was deleted.
func isGone(err error) bool { return forge.IsStatus(err, http.StatusNotFound) }

// judgePull judges a pull request and posts the verdict. If it cannot decide, it says when to try again.
func (r *run) judgePull(ctx context.Context, number int) (retry time.Time, err error) {
	known, err := r.DB.GatePull(ctx, r.id, number)
	if err != nil {
		return retry, err
	}
	pull, err := r.client.Pull(ctx, number)
	if isGone(err) || err == nil && pull.Closed {
		return retry, r.forget(ctx, known, pull)
	}
	if err != nil {
		return retry, err
	}
	if err := r.update(ctx, func(tx *store.Tx) error { return tx.SeeGatePull(ctx, r.id, number, pull.Head, known.Updated) }); err != nil {
		return retry, err
	}
	seen := r.observe(pull)
	d, tip := r.decidePull(ctx, seen)
	if err := interrupted(ctx, d.err); err != nil {
		return retry, err
	}
	if d.subject.Landed || seen.pull.Closed {
		return time.Now(), nil // It was merged or closed meanwhile.
	}
	if err := r.publish(ctx, d); err != nil {
		return retry, err
	}
	before, now := basisOf(known), basis{
		Inputs: r.inputs(seen.pull, tip), Reviews: seen.reviews, Teams: seen.teams, Timed: r.isTimed(d.outcome),
		Thread: r.thread(d.subject), State: d.state(), Statuses: d.subject.StatusNames(), Approved: d.outcome != nil && len(d.outcome.People.Approvals) > 0,
	}
	if now.State == forge.Error {
		now.Failures = before.Failures + 1
		retry = time.Now().Add(min(10*time.Second<<min(before.Failures, 10), time.Hour))
	}
	if now.State != before.State || now.Thread != before.Thread {
		if err := r.judgeSharers(ctx, number, known.Head, d.subject.Head); err != nil {
			return retry, err
		}
	}
	text, _ := json.Marshal(now) // It is plain data.
	return retry, r.update(ctx, func(tx *store.Tx) error {
		// The comment has just changed the pull request's time, so the next sweep takes one more look.
		if err := tx.SeeGatePull(ctx, r.id, number, d.subject.Head, known.Updated); err != nil {
			return err
		}
		return tx.SetGateBasis(ctx, r.id, number, string(text))
	})
}

// decidePull also returns the target's tip that the decision is for.
func (r *run) decidePull(ctx context.Context, seen *observer) (d decision, tip string) {
	tip, err := r.client.BranchTip(ctx, seen.pull.Target)
	var facts *pr.Facts
	if err == nil {
		facts, err = r.gather(ctx, seen, tip, func(g *pr.Gate) (*pr.Facts, error) { return g.Pull(ctx, seen.pull.Number) })
	}
	if err == nil && !facts.Subject.Landed {
		tip = facts.Subject.Base
		err = r.demandAcceptance(ctx, seen, facts)
	}
	return r.decide(ctx, seen, pr.SubjectOf(seen.pull, r.defaultBranch), facts, err), tip
}

func (r *run) gather(ctx context.Context, seen *observer, commit string, ask func(*pr.Gate) (*pr.Facts, error)) (*pr.Facts, error) {
	g, err := r.gatherer(ctx, seen, commit)
	if err != nil {
		return nil, err
	}
	return ask(g)
}

// interrupted returns the error if it says nothing about the change, so that the job is repeated and nothing is posted.
func interrupted(ctx context.Context, err error) error {
	if reply, ok := errors.AsType[*forge.StatusError](err); ok && reply.RetryAfter > 0 || errors.Is(err, store.ErrUnavailable) {
		return err
	}
	return ctx.Err()
}

func (r *run) isTimed(o *pr.Outcome) bool {
	readsClock := slices.ContainsFunc(r.policy.Forge.Rules(), func(rule bundles.Rule) bool { return rule.Reads("input", "now") })
	return o != nil && (readsClock || len(o.Exempted) > 0)
}

// forget drops a pull request that is no longer open.
func (r *run) forget(ctx context.Context, known store.GatePull, pull forge.Pull) error {
	if pull.Merged() && slices.Contains(r.gate.AllBranches(r.defaultBranch), pull.Target) {
		if err := r.add(ctx, true, r.newJob(store.PoolSweep, jobBranch, pull.Target)); err != nil {
			return err
		}
	}
	if err := r.judgeSharers(ctx, known.Number, known.Head); err != nil {
		return err
	}
	return r.update(ctx, func(tx *store.Tx) error { return tx.ForgetGatePull(ctx, r.id, known.Number) })
}

// judgeSharers queues the other pull requests that have one of the heads, since their status stands for this one too.
func (r *run) judgeSharers(ctx context.Context, number int, heads ...string) error {
	var jobs []store.GateJob
	for _, head := range slices.Compact(heads) {
		if head == "" {
			continue
		}
		sharers, err := r.DB.GatePulls(ctx, r.id, head)
		if err != nil {
			return err
		}
		for _, other := range sharers {
			if other.Number != number {
				jobs = append(jobs, r.pullJob(store.PoolUrgent, other.Number))
			}
		}
	}
	return r.add(ctx, true, jobs...)
}

func (r *repository) queuedJob(entry pr.QueueEntry) store.GateJob {
	return r.newJob(store.PoolUrgent, jobQueued, strconv.Itoa(entry.Number), entry.Commit, entry.Base)
}

// judgeQueued judges a merge queue's commit, as [repository.queuedJob] names it. Each sweep does so again while it is queued.
func (r *run) judgeQueued(ctx context.Context, about string) error {
	parts := strings.SplitN(about, " ", 3)
	number, _ := strconv.Atoi(parts[0])
	entry := pr.QueueEntry{Number: number, Commit: parts[1], Base: parts[2]}
	pull, err := r.client.Pull(ctx, number)
	if isGone(err) || err == nil && pull.Closed {
		return nil
	}
	if err != nil {
		return err
	}
	seen, subject := r.observe(forge.Pull{}), pr.SubjectOf(pull, r.defaultBranch)
	subject.Head, subject.Queued = entry.Commit, true
	facts, err := r.gather(ctx, seen, entry.Commit, func(g *pr.Gate) (*pr.Facts, error) { return g.Queued(ctx, entry) })
	d := r.decide(ctx, seen, subject, facts, err)
	if err := interrupted(ctx, d.err); err != nil {
		return err
	}
	return r.publish(ctx, d)
}
