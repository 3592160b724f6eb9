package gate

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	// claimTime is how long a job stays with a replica that has stopped renewing its claim.
	claimTime  = 15 * time.Second
	renewEvery = 4 * time.Second
	// jobTime is well inside the life that is left in a GitHub App's token when a job gets it.
	jobTime = 15 * time.Minute
)

// The kinds of job. A job's name is its kind, and then what it is about.
const (
	jobSweep  = "sweep"  // Compare everything with the forge, and repeat.
	jobScan   = "scan"   // The sweep, without the calls that it makes for each pull request.
	jobPull   = "pull"   // Judge a pull request.
	jobCheck  = "check"  // Compare one pull request's statuses and reviews with its decision.
	jobQueued = "queued" // Judge a merge queue's commit.
	jobBranch = "branch" // Sign what has landed, and move the tag.
)

// widths says how many jobs of each pool a replica runs at once. Each may start a renderer.
var widths = map[store.Pool]int{store.PoolUrgent: 3, store.PoolBacklog: 1, store.PoolSweep: 3}

func (r *repository) newJob(pool store.Pool, kind string, about ...string) store.GateJob {
	return store.GateJob{Repository: r.id, Name: strings.Join(append([]string{kind}, about...), " "), Pool: pool, Due: time.Now()}
}

func (r *repository) pullJob(pool store.Pool, number int) store.GateJob {
	return r.newJob(pool, jobPull, strconv.Itoa(number))
}

// add queues jobs. Again is as for [store.Tx.AddGateJob].
func (s *Service) add(ctx context.Context, again bool, jobs ...store.GateJob) error {
	if len(jobs) == 0 {
		return nil
	}
	// Two replicas that add the same jobs take their rows in the same order.
	slices.SortFunc(jobs, func(a, b store.GateJob) int { return strings.Compare(laneOf(a), laneOf(b)) })
	return s.DB.Update(ctx, func(tx *store.Tx) error {
		for _, job := range jobs {
			if err := tx.AddGateJob(ctx, job, again); err != nil {
				return err
			}
		}
		return nil
	})
}

// Workers returns the service's background work.
func (s *Service) Workers() (workers []func(context.Context, *slog.Logger)) {
	if len(s.repositories) == 0 {
		return nil
	}
	for pool, width := range widths {
		lanes := store.Lanes{Topic: store.TopicGateJobs, Width: width, Work: s.work, Due: func(ctx context.Context, now time.Time) ([]string, error) {
			return s.due(ctx, pool, now)
		}}
		workers = append(workers, func(ctx context.Context, log *slog.Logger) { s.DB.RunLanes(ctx, log, lanes) })
	}
	return append(workers, s.followReleases)
}

// followReleases sweeps each repository at the start, and whenever its channel has a new release.
func (s *Service) followReleases(ctx context.Context, log *slog.Logger) {
	seen := map[*repository]uint64{}
	s.DB.Watch(ctx, log, store.TopicReleases, 2*time.Second, func(ctx context.Context) error {
		heads, err := s.DB.Heads(ctx)
		for _, head := range heads {
			for _, r := range s.repositories {
				if head.Channel != r.channel() || seen[r] == head.Sequence {
					continue
				}
				if err := s.add(ctx, true, r.newJob(store.PoolSweep, jobSweep)); err != nil {
					return err
				}
				seen[r] = head.Sequence
			}
		}
		return err
	})
}

func laneOf(job store.GateJob) string { return job.Repository + "\n" + job.Name }

// due lists a few of each repository's jobs, so that a long queue in one holds up no other.
func (s *Service) due(ctx context.Context, pool store.Pool, now time.Time) (lanes []string, err error) {
	for _, r := range s.repositories {
		if !r.budget.allows(pool, now) {
			continue
		}
		jobs, err := s.DB.DueGateJobs(ctx, r.id, pool, now, widths[pool])
		if err != nil {
			return nil, err
		}
		for _, job := range jobs {
			lanes = append(lanes, laneOf(job))
		}
	}
	return lanes, nil
}

func (s *Service) work(ctx context.Context, lane string) error {
	id, name, _ := strings.Cut(lane, "\n")
	r := s.named(id)[0]
	var job store.GateJob
	if err := s.DB.Update(ctx, func(tx *store.Tx) (err error) {
		job, err = tx.ClaimGateJob(ctx, id, name, rand.Text(), time.Now(), time.Now().Add(claimTime))
		return err
	}); err != nil {
		return err
	}
	next, err := r.attempt(ctx, job)
	switch {
	case ctx.Err() != nil: // The server is stopping, so the job goes to whoever is next.
	case err == nil:
		job.Due, job.Attempts, job.Error = next, 0, ""
	default:
		if job.Attempts == 0 && !errors.Is(err, errNoRelease) {
			s.Log.Warn("the gate's work failed, and will be retried", "repository", r.place.Repo, "job", job.Name, "error", err, "hint", diag.Hint(err))
		}
		job.Attempts++
		job.Due, job.Error = time.Now().Add(min(outbox.Backoff(job.Attempts), max(r.gate.Period(), time.Second))), forge.Shorten(err.Error(), 500)
	}
	finishing := context.WithoutCancel(ctx)
	return s.DB.Update(finishing, func(tx *store.Tx) error { return tx.FinishGateJob(finishing, job) })
}

// attempt runs a job for as long as it can keep its claim. It returns when the job is due again, if it is.
func (r *repository) attempt(ctx context.Context, job store.GateJob) (next time.Time, err error) {
	ctx, stop := context.WithTimeout(ctx, jobTime)
	defer stop()
	go r.keepClaim(ctx, job, stop)
	// A job runs on whatever is in a repository, and would be due again after a restart.
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the job broke down: %v", cause)
		}
	}()
	run, err := r.begin(ctx, job)
	if err != nil {
		return next, err
	}
	defer run.renderer.Close()
	kind, about, _ := strings.Cut(job.Name, " ")
	number, _ := strconv.Atoi(about) // Only some kinds have one.
	switch kind {
	case jobSweep:
		err = run.sweep(ctx, true)
		return time.Now().Add(r.gate.Period()), err
	case jobScan:
		return next, run.sweep(ctx, false)
	case jobPull:
		return run.judgePull(ctx, number)
	case jobCheck:
		return next, run.checkOne(ctx, number)
	case jobQueued:
		return next, run.judgeQueued(ctx, about)
	case jobBranch:
		return run.followBranch(ctx, about)
	}
	return next, fmt.Errorf("this version does not know the job %q", job.Name)
}

func (r *repository) keepClaim(ctx context.Context, job store.GateJob, lost func()) {
	for renewed := time.Now(); forge.Sleep(ctx, renewEvery) == nil; {
		now := time.Now()
		err := r.DB.Update(ctx, func(tx *store.Tx) error { return tx.RenewGateJob(ctx, job, now.Add(claimTime)) })
		if err == nil {
			renewed = now
		} else if errors.Is(err, store.ErrBusy) || time.Since(renewed) > claimTime {
			lost()
		}
	}
}
