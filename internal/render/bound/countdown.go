package bound

import (
	"sync"
	"time"
)

// countdown is a timer that can be paused. It is safe for concurrent use.
type countdown struct {
	expire func()

	mu    sync.Mutex
	timer *time.Timer
	end   time.Time
}

func (c *countdown) start(left time.Duration) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.end, c.timer = time.Now().Add(left), time.AfterFunc(left, c.expire)
	if time.Until(c.end) <= 0 {
		c.expire() // The timer would let the work go on until its goroutine is scheduled.
	}
}

// pause does nothing to a countdown that is paused or has run out.
func (c *countdown) pause() (resume func()) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.timer.Stop() {
		return func() {}
	}
	left := time.Until(c.end)
	return func() { c.start(left) }
}
