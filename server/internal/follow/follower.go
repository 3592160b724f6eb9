// Package follow watches a policy directory or git repository, and builds each new state of it.
//
// A state is linted and tested in a child process before it is published. One that
// fails, or cannot be read, is recorded and logged, and the last good release stays.
package follow

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/signedpair"
	"github.com/remit/remit/server/internal/release"
	"github.com/remit/remit/server/internal/store"
)

const (
	// retryAfter is when a failed build is tried again unchanged: a test may only have run out of time.
	retryAfter = 5 * time.Minute
	// unreadable stands in for the fingerprint of a source that could not be reached.
	unreadable = "unreadable"
	// topicPolicy is never announced, because the policy lives outside the database.
	topicPolicy store.Topic = "policy"
)

// Options say what to follow, and where its releases go.
type Options struct {
	Source     Source
	Channel    string
	Period     time.Duration // Zero suits the source.
	TestBudget time.Duration
	MemoryMiB  int // For one build. Zero means the default.
	DB         *store.Store
	Publisher  *release.Publisher
	Log        *slog.Logger
	Metrics    prometheus.Registerer
}

// Follower builds one source into one channel.
type Follower struct {
	Options
	settled chan struct{}
	settle  func()
	handled sighting // The last that needed no build, or got one.
	builds  *prometheus.CounterVec
	failing prometheus.Gauge
	// lookingSince is when the present look at the source began, and nil between looks.
	lookingSince atomic.Pointer[time.Time]
}

// New returns a follower that has not looked at its source yet.
func New(opts Options) *Follower {
	with := promauto.With(opts.Metrics)
	f := &Follower{
		Options: opts, settled: make(chan struct{}),
		builds: with.NewCounterVec(prometheus.CounterOpts{
			Name: "remit_builds_total", Help: "Builds that this replica ran, by outcome.",
		}, []string{"outcome"}),
		failing: with.NewGauge(prometheus.GaugeOpts{Name: "remit_build_failing", Help: "1 while the newest state of the policy does not build."}),
	}
	with.NewGaugeFunc(prometheus.GaugeOpts{Name: "remit_policy_fetch_seconds", Help: "How long the present fetch of the policy has been running, or 0."}, func() float64 {
		if since := f.lookingSince.Load(); since != nil {
			return time.Since(*since).Seconds()
		}
		return 0
	})
	f.settle = sync.OnceFunc(func() { close(f.settled) })
	for _, outcome := range []api.BuildOutcome{api.BuildPublished, api.BuildUnchanged, api.BuildFailed} {
		f.builds.WithLabelValues(string(outcome))
	}
	return f
}

// Settled is closed once the first build has ended, well or badly.
func (f *Follower) Settled() <-chan struct{} { return f.settled }

// Run follows the source until ctx ends.
func (f *Follower) Run(ctx context.Context, log *slog.Logger) {
	f.DB.Watch(ctx, log, topicPolicy, cmp.Or(f.Period, f.Source.period()), func(ctx context.Context) error {
		err := f.sync(ctx)
		if errors.Is(err, errInFlux) || errors.Is(err, release.ErrOvertaken) || errors.Is(err, store.ErrBusy) {
			return nil
		}
		f.settle()
		return err
	})
}

// sync builds the source unless a build, here or on another replica, has dealt with its present state.
func (f *Follower) sync(ctx context.Context) error {
	previous, err := f.DB.LastBuild(ctx, f.Channel)
	if err != nil {
		return err
	}
	f.showOutcome(previous.Outcome)
	f.lookingSince.Store(new(time.Now()))
	present, unread := f.Source.look(ctx)
	f.lookingSince.Store(nil)
	now := sighting{fingerprint: cmp.Or(present.fingerprint, unreadable), lastBuild: previous.ID}
	if f.needsBuild(now, previous) {
		err = f.DB.Exclusively(ctx, "build/"+f.Channel, func() error { return f.attempt(ctx, present, unread, previous) })
	}
	if err == nil {
		f.handled = now
	}
	return err
}

// sighting is a state of the source, and the channel's last build at the time.
type sighting struct {
	fingerprint string
	lastBuild   int64
}

func (f *Follower) needsBuild(now sighting, previous store.Build) bool {
	switch {
	case f.handled == sighting{}:
		return true // This may be a new version of Remit, or have a new key.
	case previous.Outcome == api.BuildFailed && time.Since(previous.Time) > retryAfter:
		return true
	case now.fingerprint == previous.Fingerprint:
		return false
	}
	// Replicas may see different states for a while, and must not take turns to
	// publish them. So a state is built once, unless the database has gone back.
	return now.fingerprint != f.handled.fingerprint || now.lastBuild < f.handled.lastBuild
}

// attempt builds a state, or fails with the error that kept it from being read, and records the outcome.
func (f *Follower) attempt(ctx context.Context, present state, err error, previous store.Build) error {
	if last, err := f.DB.LastBuild(ctx, f.Channel); err != nil || last.ID != previous.ID {
		return cmp.Or(err, release.ErrOvertaken)
	}
	build := store.Build{Fingerprint: cmp.Or(present.fingerprint, unreadable), Build: api.Build{Channel: f.Channel}}
	var pair *signedpair.Pair
	if err == nil {
		pair, err = f.build(ctx, present, &build.Build)
	}
	switch {
	case ctx.Err() != nil, errors.Is(err, errInFlux):
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		build.Error = describe(err)
	}
	return f.record(ctx, build, previous, pair)
}

func (f *Follower) record(ctx context.Context, build, previous store.Build, pair *signedpair.Pair) error {
	build.Time = time.Now()
	outcome, err := f.Publisher.RecordBuild(ctx, build, previous, pair)
	if err != nil && pair != nil && !errors.Is(err, release.ErrOvertaken) && !errors.Is(err, store.ErrUnavailable) {
		build.Error = describe(err) // It was held or could not be signed, which another try would not change.
		return f.record(ctx, build, previous, nil)
	}
	if err != nil {
		return err
	}
	f.builds.WithLabelValues(string(outcome)).Inc()
	f.showOutcome(outcome)
	switch outcome {
	case api.BuildFailed:
		f.Log.Error("build failed; the last good release stays", "channel", f.Channel, "commit", build.Commit, "error", build.Error)
		for _, p := range build.Problems {
			f.Log.Error("policy problem", "at", p.Position.String(), "check", p.Check, "problem", p.Message, "hint", p.Hint)
		}
	case api.BuildUnchanged:
		f.Log.Info("built; the policy is unchanged", "channel", f.Channel, "commit", build.Commit)
	}
	return nil
}

func (f *Follower) showOutcome(outcome api.BuildOutcome) {
	if outcome == api.BuildFailed {
		f.failing.Set(1)
	} else {
		f.failing.Set(0)
	}
}
