package store

import (
	"context"
	"errors"
	"time"
)

// TopicGateJobs changes when the gate has new work.
const TopicGateJobs Topic = "gate"

// Pool is a set of workers, so that one kind of work cannot hold up another.
type Pool string

// PoolUrgent is for what somebody is waiting for, and PoolBacklog for pull
// requests that are judged again because something around them changed.
const (
	PoolUrgent  Pool = "urgent"
	PoolBacklog Pool = "backlog"
	PoolSweep   Pool = "sweep"
)

// GateJob is a piece of the gate's work on one repository. Its name says what to do.
type GateJob struct {
	Repository, Name string
	Pool             Pool
	Due              time.Time
	// Attempts counts the failures in a row, and Error is the last.
	Attempts int
	Error    string

	// requests counts how often the job was asked for, to tell whether that happened again while it ran.
	requests int64
	claim    string
}

const gateJobFields = `repository, name, pool, due, attempts, error, requests, claim`

func gateJobColumns(j *GateJob) []any {
	return []any{&j.Repository, &j.Name, &j.Pool, timeColumn{&j.Due}, &j.Attempts, &j.Error, &j.requests, &j.claim}
}

// AddGateJob queues a job, or brings it forward if it is queued. If it is running
// now and again is set, it runs once more afterwards, since it may have missed the news.
func (tx *Tx) AddGateJob(ctx context.Context, j GateJob, again bool) error {
	requests := 0
	if again {
		requests = 1
	}
	if _, err := tx.exec(ctx, `INSERT INTO gate_jobs (`+gateJobFields+`, claimed_until) VALUES ($1, $2, $3, $4, 0, '', $5, '', 0)
		ON CONFLICT (repository, name) DO UPDATE SET requests = gate_jobs.requests + excluded.requests,
			pool = CASE WHEN excluded.pool = $6 THEN excluded.pool ELSE gate_jobs.pool END,
			due = CASE WHEN excluded.due < gate_jobs.due THEN excluded.due ELSE gate_jobs.due END`,
		j.Repository, j.Name, j.Pool, j.Due, requests, PoolUrgent); err != nil {
		return err
	}
	return tx.notify(ctx, TopicGateJobs)
}

// DueGateJobs lists the jobs that are due and that nobody is working on, the longest waiting first.
func (q Queries) DueGateJobs(ctx context.Context, repository string, pool Pool, now time.Time, limit int) ([]GateJob, error) {
	return selectAll(ctx, q, gateJobColumns, `SELECT `+gateJobFields+` FROM gate_jobs
		WHERE repository = $1 AND pool = $2 AND due <= $3 AND claimed_until <= $3 ORDER BY due, name LIMIT $4`, repository, pool, now, limit)
}

// GateJobs lists all of a repository's jobs, the longest waiting first.
func (q Queries) GateJobs(ctx context.Context, repository string) ([]GateJob, error) {
	return selectAll(ctx, q, gateJobColumns, `SELECT `+gateJobFields+` FROM gate_jobs WHERE repository = $1 ORDER BY due, name`, repository)
}

// ClaimGateJob takes a job that is due for a while, under a claim that no other worker uses. If it cannot, the error is [ErrBusy].
func (tx *Tx) ClaimGateJob(ctx context.Context, repository, name, claim string, now, until time.Time) (GateJob, error) {
	job, err := selectOne(ctx, tx.Queries, gateJobColumns, `UPDATE gate_jobs SET claim = $3, claimed_until = $5
		WHERE repository = $1 AND name = $2 AND due <= $4 AND claimed_until <= $4 RETURNING `+gateJobFields, repository, name, claim, now, until)
	if errors.Is(err, ErrNotFound) {
		err = ErrBusy
	}
	return job, err
}

// RenewGateJob extends a claim. It fails with [ErrBusy] once another worker has
// taken the job over, so a transaction that begins with it writes nothing stale.
func (tx *Tx) RenewGateJob(ctx context.Context, j GateJob, until time.Time) error {
	changed, err := tx.exec(ctx, `UPDATE gate_jobs SET claimed_until = $4 WHERE repository = $1 AND name = $2 AND claim = $3`, j.Repository, j.Name, j.claim, until)
	if err == nil && changed == 0 {
		return ErrBusy
	}
	return err
}

// FinishGateJob gives up a claim. The job is then due as j says, or gone if that is
// the zero time. If it was asked for again while it ran, it stays due.
func (tx *Tx) FinishGateJob(ctx context.Context, j GateJob) error {
	const claimed = ` WHERE repository = $1 AND name = $2 AND claim = $3`
	var err error
	if j.Due.IsZero() {
		_, err = tx.exec(ctx, `DELETE FROM gate_jobs`+claimed+` AND requests = $4`, j.Repository, j.Name, j.claim, j.requests)
	} else {
		_, err = tx.exec(ctx, `UPDATE gate_jobs SET due = $5, pool = $6`+claimed+` AND requests = $4`, j.Repository, j.Name, j.claim, j.requests, j.Due, j.Pool)
	}
	if err != nil {
		return err
	}
	if _, err := tx.exec(ctx, `UPDATE gate_jobs SET claim = '', claimed_until = 0, attempts = $4, error = $5`+claimed,
		j.Repository, j.Name, j.claim, j.Attempts, j.Error); err != nil {
		return err
	}
	return tx.notify(ctx, TopicGateJobs)
}
