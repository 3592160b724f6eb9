package gate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/remit/remit/internal/doctor"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/gitrepo"
	"github.com/remit/remit/internal/pr"
	"github.com/remit/remit/server/internal/store"
)

// turnSize is how many pull requests have their turn in each sweep. See [sweeper.checkAll].
const turnSize = 50

// sweepState is what one sweep leaves for the next, and for the webhooks.
type sweepState struct {
	Finished      time.Time `json:"finished"`
	DefaultBranch string    `json:"defaultBranch"`
	// Watched are the branches whose moves matter: the gated ones, and the targets of open pull requests.
	Watched []string `json:"watched"`
	// Turn is the place in the list of pull requests where the next turn starts.
	Turn   int       `json:"turn"`
	Pruned time.Time `json:"pruned"`
	// Checks are what the doctor found when the protection was last Examined.
	Checks   []doctor.Check `json:"checks"`
	Examined time.Time      `json:"examined"`
}

// sweeper is one sweep.
type sweeper struct {
	*run
	state sweepState
	seen  *observer
	tips  map[string]string
	jobs  []store.GateJob
	// standing are the pull requests whose decisions stand, as far as the list of them shows.
	standing []judged
}

// judged is an open pull request, and what the gate knows of it.
type judged struct {
	forge.Pull
	known store.GatePull
	basis basis
}

// sweep queues each pull request whose decision may no longer hold, and each gated
// branch. Only a full one looks at statuses and reviews, which cost calls for each pull request.
func (r *run) sweep(ctx context.Context, full bool) (err error) {
	s := &sweeper{run: r, seen: r.observe(forge.Pull{}), tips: map[string]string{}}
	if err := r.load(ctx, "sweep", &s.state); err != nil {
		return err
	}
	s.state.DefaultBranch = r.defaultBranch
	for _, branch := range r.gate.AllBranches(s.state.DefaultBranch) {
		s.jobs = append(s.jobs, r.newJob(store.PoolSweep, jobBranch, branch))
	}
	// Whatever was found before a failure is queued all the same. A job that is
	// running may miss what a full sweep found, but then the next one finds it again.
	err = errors.Join(s.compareAll(ctx), s.queueEntries(ctx))
	if err := errors.Join(err, r.add(ctx, !full, s.jobs...)); err != nil || !full {
		return err
	}
	if err := s.checkAll(ctx); err != nil {
		return err
	}
	s.examine(ctx)
	return s.finish(ctx)
}

// examine runs the doctor in the first sweep and then in about every tenth, since protection seldom changes.
func (s *sweeper) examine(ctx context.Context) {
	if time.Since(s.state.Examined) < 10*s.gate.Period() {
		return
	}
	checks := doctor.Examine(ctx, s.client, doctor.GateOf(s.Routing, s.place, s.gate, s.defaultBranch, s.policy.Forge))
	for _, c := range checks {
		if c.State == doctor.Missing && !slices.Contains(s.state.Checks, c) {
			s.Log.Warn("the gate's protection is incomplete", "repository", s.place.Repo, "of", c.Of, "check", c.Name, "found", c.Found, "fix", c.Fix)
		}
	}
	s.state.Checks, s.state.Examined = checks, time.Now()
}

// compareAll compares the list of open pull requests with those that the gate knows.
func (s *sweeper) compareAll(ctx context.Context) error {
	rows, err := s.DB.GatePulls(ctx, s.id, "")
	if err != nil {
		return err
	}
	open, err := s.client.OpenPulls(ctx)
	if err != nil {
		return err
	}
	known := map[int]store.GatePull{}
	for _, row := range rows {
		known[row.Number] = row
	}
	var unseen []forge.Pull
	for _, pull := range open {
		p := judged{Pull: pull, known: known[pull.Number], basis: basisOf(known[pull.Number])}
		delete(known, pull.Number)
		if p.known.Head != pull.Head {
			unseen = append(unseen, pull)
		}
		if err := s.compare(ctx, p); err != nil {
			return err
		}
	}
	for number := range known { // It is closed, or the list moved while it was read.
		s.jobs = append(s.jobs, s.pullJob(store.PoolUrgent, number))
	}
	// All are stored before any is judged, so that those with one head find each other.
	return s.note(ctx, unseen)
}

func (s *sweeper) note(ctx context.Context, pulls []forge.Pull) error {
	if len(pulls) == 0 {
		return nil
	}
	return s.update(ctx, func(tx *store.Tx) error {
		for _, pull := range pulls {
			if err := tx.SeeGatePull(ctx, s.id, pull.Number, pull.Head, pull.Updated); err != nil {
				return err
			}
		}
		return nil
	})
}

func (s *sweeper) compare(ctx context.Context, p judged) error {
	if _, asked := s.tips[p.Target]; !asked {
		tip, err := s.client.BranchTip(ctx, p.Target)
		if err != nil && !isGone(err) {
			return err
		}
		s.tips[p.Target] = tip
	}
	teamChanged := func(name string) bool {
		now := s.seen.team(ctx, name)
		return now != unanswered && now != p.basis.Teams[name]
	}
	stale := p.basis.Inputs != s.inputs(p.Pull, s.tips[p.Target])
	switch {
	case p.known.Head != p.Head && (p.known.Head != "" || !s.state.Finished.IsZero()):
		// It has been pushed to, or is new. Those that were open before the first sweep can wait.
		s.jobs = append(s.jobs, s.pullJob(store.PoolUrgent, p.Number))
	case slices.ContainsFunc(slices.Sorted(maps.Keys(p.basis.Teams)), teamChanged), !stale && s.timeChanges(ctx, p.basis):
		// A pass that may no longer hold must not wait behind a backlog.
		pool := store.PoolBacklog
		if p.basis.State == forge.Success {
			pool = store.PoolUrgent
		}
		s.jobs = append(s.jobs, s.pullJob(pool, p.Number))
	case stale:
		s.jobs = append(s.jobs, s.pullJob(store.PoolBacklog, p.Number))
		if p.basis.Thread != "" { // While it waits, its old verdict is still watched.
			s.standing = append(s.standing, p)
		}
	default:
		s.standing = append(s.standing, p)
	}
	return nil
}

// timeChanges replays a decision at its own time and at this one, which takes no call to the forge.
func (s *sweeper) timeChanges(ctx context.Context, b basis) bool {
	if !b.Timed {
		return false
	}
	stored, err := s.DB.GateDecision(ctx, b.Thread, 0)
	if err != nil {
		return true
	}
	facts, err := pr.ReadFacts(stored.Facts)
	if err != nil {
		return true
	}
	then, thenErr := pr.Decide(ctx, s.policy, facts, facts.At)
	facts.At = time.Now()
	now, nowErr := pr.Decide(ctx, s.policy, facts, facts.At)
	// A message may hold the time, so only what was found is compared.
	found := func(o *pr.Outcome) string {
		return digest(o.Verdict(), len(o.Findings), len(o.Exempted), len(o.Unchecked))
	}
	return thenErr != nil || nowErr != nil || found(then) != found(now)
}

func (s *sweeper) queueEntries(ctx context.Context) error {
	if s.place.Kind != forge.GitHub {
		return nil
	}
	entries, err := pr.QueueEntries(ctx, s.client.Config(), gitrepo.Open(s.Dir))
	for _, entry := range entries {
		s.jobs = append(s.jobs, s.queuedJob(entry))
	}
	return err
}

// checkAll looks at statuses and reviews. Each sweep looks for whatever could let a
// change through: at the status of a pull request that does not pass, and at the
// reviews of one that passes with an approval. What could only hold one up is
// looked for when the forge says that it changed, and otherwise when its turn comes.
func (s *sweeper) checkAll(ctx context.Context) error {
	var looked []forge.Pull
	var failure error
	start := s.state.Turn
	s.state.Turn = start + turnSize
	for i := range s.standing {
		if !s.budget.allows(store.PoolSweep, time.Now()) || ctx.Err() != nil {
			s.state.Turn = start + i // The next sweep goes on from here.
			break
		}
		p := s.standing[(start+i)%len(s.standing)]
		changed := !p.Updated.Truncate(time.Millisecond).Equal(p.known.Updated)
		whole, passes := changed || i < turnSize, p.basis.State == forge.Success
		err := s.check(ctx, p, whole || !passes, whole || passes && p.basis.Approved)
		if err == nil && changed {
			looked = append(looked, p.Pull)
		}
		failure = cmp.Or(failure, err)
	}
	s.state.Turn %= max(len(s.standing), 1)
	return cmp.Or(s.note(ctx, looked), failure)
}

// checkOne is for a webhook that says that a pull request's head has a new status.
func (r *run) checkOne(ctx context.Context, number int) error {
	known, err := r.DB.GatePull(ctx, r.id, number)
	if err != nil || known.Basis == "" {
		return err
	}
	return r.check(ctx, judged{Pull: forge.Pull{Number: number, Head: known.Head}, known: known, basis: basisOf(known)}, true, false)
}

// check queues a pull request if its statuses or its reviews are no longer those of its decision.
func (r *run) check(ctx context.Context, p judged, statuses, reviews bool) (err error) {
	holds := true
	if statuses {
		holds, err = r.statusesHold(ctx, p)
	}
	if err == nil && holds && reviews && p.basis.Reviews != "" {
		var now []forge.Review
		now, err = r.client.Reviews(ctx, p.Pull)
		holds = digest(now) == p.basis.Reviews
	}
	if errors.Is(err, forge.ErrNotYet) || isGone(err) { // It has just been pushed to or deleted, which the next sweep sees.
		return nil
	}
	if err != nil || holds {
		return err
	}
	return r.add(ctx, false, r.pullJob(store.PoolUrgent, p.Number))
}

func (r *run) statusesHold(ctx context.Context, p judged) (bool, error) {
	want := forge.Status{State: p.basis.State}
	if r.place.Kind == forge.GitLab {
		pull, err := r.client.Pull(ctx, p.Number)
		if err != nil {
			return false, err
		}
		want.Pipeline = pull.Pipeline
	}
	self, err := r.client.Self(ctx)
	if err != nil {
		return false, err
	}
	shown, err := r.client.Statuses(ctx, p.Head, p.basis.Statuses)
	wrong := slices.ContainsFunc(shown, func(s forge.Status) bool { return !shows(s, want, self) })
	return len(shown) == len(p.basis.Statuses) && !wrong, err
}

func (s *sweeper) finish(ctx context.Context) error {
	now := time.Now()
	s.state.Finished = now
	s.state.Watched = slices.AppendSeq(s.gate.AllBranches(s.state.DefaultBranch), maps.Keys(s.tips))
	return s.update(ctx, func(tx *store.Tx) error {
		if now.Sub(s.state.Pruned) > time.Hour {
			current := map[string]bool{}
			for _, p := range s.standing {
				current[p.basis.Thread] = true
			}
			if err := tx.PruneGateDecisions(ctx, s.id, now.Add(-time.Duration(s.Routing.Retention)), current); err != nil {
				return err
			}
			s.state.Pruned = now
		}
		return s.save(ctx, tx, "sweep", s.state)
	})
}
