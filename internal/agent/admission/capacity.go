package admission

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/semaphore"
)

const (
	// largeReviewBytes divides reviews into two lanes, so that ordinary writes never wait behind huge ones.
	largeReviewBytes = 64 << 10
	// leastBytes is what the smallest review counts as, since each has a fixed cost too.
	leastBytes = 8 << 10
	// heldBytes bounds the bodies that one lane holds in memory.
	heldBytes = 64 << 20
	// judgedBytes bounds the bodies that one lane judges at once. Decoding and evaluating one can take a hundred times its size.
	judgedBytes = 2 << 20
	// longestWait leaves a review that has waited about half of its deadline.
	longestWait = 1250 * time.Millisecond
)

// ErrBusy says that a review was not judged, because too many others came at once.
var ErrBusy = errors.New("the Remit agent is too busy to judge this write")

var errRetry = fmt.Errorf("%w; try again, or add replicas if it goes on", ErrBusy)

// capacity bounds the memory that reviews take, however many arrive at once.
type capacity struct{ small, large lane }

type lane struct{ held, judged *semaphore.Weighted }

func newCapacity() *capacity {
	newLane := func() lane { return lane{semaphore.NewWeighted(heldBytes), semaphore.NewWeighted(judgedBytes)} }
	return &capacity{small: newLane(), large: newLane()}
}

func (c *capacity) laneOf(size int64) lane {
	if size > largeReviewBytes {
		return c.large
	}
	return c.small
}

// hold reserves room for a body, or fails at once.
func (c *capacity) hold(size int64) (release func(), err error) {
	held, weight := c.laneOf(size).held, max(size, leastBytes)
	if !held.TryAcquire(weight) {
		return nil, errRetry
	}
	return func() { held.Release(weight) }, nil
}

// turn waits briefly until a body may be judged. One that is over judgedBytes has its lane to itself.
func (c *capacity) turn(ctx context.Context, size int64) (release func(), err error) {
	judged, weight := c.laneOf(size).judged, min(max(size, leastBytes), judgedBytes)
	if !judged.TryAcquire(weight) {
		ctx, cancel := context.WithTimeout(ctx, longestWait)
		defer cancel()
		if judged.Acquire(ctx, weight) != nil {
			return nil, errRetry
		}
	}
	return func() { judged.Release(weight) }, nil
}
