// Package follow watches a policy directory or git repository, and builds each new state of it.
//
// A state is linted and tested before it is published. One that fails, or
// cannot be read, is recorded and logged, and the last good release stays.
package follow

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync"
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
	builds  *prometheus.CounterVec
	failing prometheus.Gauge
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
	// The first look always builds: this may be a new version of Remit, or have a new key.
	first := true
	f.DB.Watch(ctx, log, topicPolicy, cmp.Or(f.Period, f.Source.period()), func(ctx context.Context) error {
		err := f.sync(ctx, first)
		if errors.Is(err, errInFlux) || errors.Is(err, release.ErrOvertaken) {
			return nil
		}
		first = first && err != nil
		f.settle()
		return err
	})
}

// sync builds the source unless the last build has dealt with its present state.
func (f *Follower) sync(ctx context.Context, always bool) error {
	previous, err := f.DB.LastBuild(ctx, f.Channel)
	if err != nil {
		return err
	}
	present, err := f.Source.look(ctx)
	build := store.Build{Fingerprint: cmp.Or(present.fingerprint, unreadable), Build: api.Build{Channel: f.Channel}}
	retry := previous.Outcome == api.BuildFailed && time.Since(previous.Time) > retryAfter
	if build.Fingerprint == previous.Fingerprint && !always && !retry {
		return nil
	}
	var pair *signedpair.Pair
	if err == nil {
		pair, err = f.build(ctx, present, &build.Build)
	}
	switch {
	case ctx.Err() != nil, errors.Is(err, errInFlux):
		return cmp.Or(ctx.Err(), err)
	case err != nil:
		build.Error = err.Error()
	}
	return f.record(ctx, build, previous, pair)
}

func (f *Follower) record(ctx context.Context, build, previous store.Build, pair *signedpair.Pair) error {
	build.Time = time.Now()
	outcome, err := f.Publisher.RecordBuild(ctx, build, previous, pair)
	if err != nil && pair != nil && !errors.Is(err, release.ErrOvertaken) && !errors.Is(err, store.ErrUnavailable) {
		build.Error = err.Error() // It could not be signed, which another try would not change.
		return f.record(ctx, build, previous, nil)
	}
	if err != nil {
		return err
	}
	f.builds.WithLabelValues(string(outcome)).Inc()
	f.failing.Set(0)
	switch outcome {
	case api.BuildFailed:
		f.failing.Set(1)
		f.Log.Error("build failed; the last good release stays", "channel", f.Channel, "commit", build.Commit, "error", build.Error)
		for _, p := range build.Problems {
			f.Log.Error("policy problem", "at", p.Position.String(), "check", p.Check, "problem", p.Message, "hint", p.Hint)
		}
	case api.BuildUnchanged:
		f.Log.Info("built; the policy is unchanged", "channel", f.Channel, "commit", build.Commit)
	}
	return nil
}
