package kustomizer

import (
	"context"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
	"sigs.k8s.io/kustomize/kyaml/openapi"
)

const allSeats = 1024

var (
	// seats is a readers-writer lock whose wait can be cancelled. A build that runs alone takes all of them.
	seats = semaphore.NewWeighted(allSeats)
	// schemaLoaded says that kustomize will only read its schema. It changes only while all the seats are held.
	schemaLoaded atomic.Bool
)

type pauseKey struct{}

// WithPause gives a context whose builds call pause when they start to wait for another build, and resume when that ends.
func WithPause(ctx context.Context, pause func() (resume func())) context.Context {
	return context.WithValue(ctx, pauseKey{}, pause)
}

func acquire(ctx context.Context, count int64) error {
	if pause, ok := ctx.Value(pauseKey{}).(func() func()); ok {
		resume := pause()
		defer resume()
	}
	return seats.Acquire(ctx, count)
}

// join waits until the built-in schema is safe to use. Kustomize loads it at first need, into maps that other
// builds read without a lock. Loading is slow and many builds do without, so it is forced only once two builds meet.
func join(ctx context.Context) (leave func(), err error) {
	if ctx.Err() == nil && !schemaLoaded.Load() && seats.TryAcquire(allSeats) {
		return func() { seats.Release(allSeats) }, nil
	}
	if err := acquire(ctx, 1); err != nil {
		return nil, err
	}
	if !schemaLoaded.Load() {
		seats.Release(1)
		if err := loadSchema(ctx); err != nil {
			return nil, err
		}
	}
	return func() { seats.Release(1) }, nil
}

// loadSchema waits for all the seats, and keeps one.
func loadSchema(ctx context.Context) error {
	if err := acquire(ctx, allSeats); err != nil {
		return err
	}
	defer seats.Release(allSeats - 1)
	openapi.Schema()
	schemaLoaded.Store(true)
	return nil
}
