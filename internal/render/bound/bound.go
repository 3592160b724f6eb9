// Package bound limits the time and memory that one build may take.
//
// Go cannot stop a goroutine. So [Run] cancels the work's context, and if the
// work goes on regardless, it says so with [ErrRunaway].
package bound

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/metrics"
	"time"

	"github.com/remit/remit/internal/kustomizer"
)

const (
	defaultTime   = 2 * time.Minute
	defaultMemory = 1 << 30
	pollEvery     = 20 * time.Millisecond
	grace         = 2 * time.Second
)

var (
	// ErrLimit marks work that was stopped at a limit.
	ErrLimit = errors.New("the build was stopped")
	// ErrMemory ends the cause of work that was stopped at the memory limit, which counts the whole process's heap.
	ErrMemory = errors.New("of memory")
	// ErrRunaway marks work that is still running. The caller should start no more.
	ErrRunaway = errors.New("it cannot be interrupted")
)

// Limits bound each build. A zero field has its default: two minutes, and 1 GiB.
type Limits struct {
	Time   time.Duration
	Memory int64 // Bytes.
}

// Bytes gives the memory limit in force.
func (l Limits) Bytes() int64 { return cmp.Or(l.Memory, defaultMemory) }

type outcome[T any] struct {
	value T
	err   error
}

// Run calls work within the limits. A panic becomes an error. Time spent waiting for another
// kustomize build does not count, or a build would fail for having been started beside slow ones.
func Run[T any](ctx context.Context, limits Limits, work func(context.Context) (T, error)) (T, error) {
	limit := cmp.Or(limits.Time, defaultTime)
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	budget := &countdown{expire: func() { stop(fmt.Errorf("%w after %s", ErrLimit, limit)) }}
	budget.start(limit)
	defer func() { budget.pause() }() // Nothing resumes it, so its timer is released.
	ctx = kustomizer.WithPause(ctx, budget.pause)
	ceiling := liveHeap() + limits.Bytes()
	done := start(ctx, work)
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for ctx.Err() == nil {
		select {
		case out := <-done:
			if out.err != nil && ctx.Err() != nil {
				out.err = context.Cause(ctx)
			}
			return out.value, out.err
		case <-poll.C:
			if liveHeap() > ceiling {
				stop(fmt.Errorf("%w at %d MiB %w", ErrLimit, limits.Bytes()>>20, ErrMemory))
			}
		case <-ctx.Done():
		}
	}
	var none T
	select {
	case <-done:
		return none, context.Cause(ctx)
	case <-time.After(grace):
		return none, fmt.Errorf("%w, and %w", context.Cause(ctx), ErrRunaway)
	}
}

func start[T any](ctx context.Context, work func(context.Context) (T, error)) <-chan outcome[T] {
	done := make(chan outcome[T], 1)
	go func() {
		var out outcome[T]
		defer func() {
			if cause := recover(); cause != nil {
				out.err = fmt.Errorf("the build broke on its input: %v", cause)
			}
			done <- out
		}()
		out.value, out.err = work(ctx)
	}()
	return done
}

func liveHeap() int64 {
	sample := []metrics.Sample{{Name: "/gc/heap/live:bytes"}}
	metrics.Read(sample)
	return int64(sample[0].Value.Uint64()) //nolint:gosec // No heap is that large.
}
