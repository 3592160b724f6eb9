package bundles

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"
)

const (
	// longPollWait stays under the 60 seconds after which most proxies drop a quiet connection.
	longPollWait = 45 * time.Second
	firstRetry   = 250 * time.Millisecond
	trustPeriod  = time.Second
)

// Run keeps the bundle current until ctx ends. It long-polls a server that
// can, polls one that cannot, and backs off with jitter after failures.
func (c *Client) Run(ctx context.Context) {
	for ctx.Err() == nil {
		// A change of keys cuts short a poll or a pause: what was refused may now be acceptable.
		untilKeysChange, cancel := context.WithCancel(ctx)
		var watcher sync.WaitGroup
		if len(c.opts.TrustFiles) > 0 {
			watcher.Go(func() {
				defer cancel()
				c.awaitNewKeys(untilKeysChange)
			})
		}
		c.poll(untilKeysChange)
		cancel()
		watcher.Wait()
	}
}

func (c *Client) awaitNewKeys(ctx context.Context) {
	for sleepFor(ctx, trustPeriod) {
		if c.reloadTrust() {
			return
		}
	}
}

func (c *Client) poll(ctx context.Context) {
	pace := pacer{interval: c.opts.PollInterval}
	for {
		// After a failure, ask for an answer at once, so that the error clears as soon as its cause does.
		wait := longPollWait
		if pace.failures > 0 {
			wait = 0
		}
		began := time.Now()
		got, err := c.pull(ctx, wait)
		if ctx.Err() != nil {
			return
		}
		if err != nil {
			c.mu.Lock()
			c.report(err)
			c.mu.Unlock()
		}
		if !sleepFor(ctx, pace.next(got, err, time.Since(began))) {
			return
		}
	}
}

// pacer decides how long to pause between pulls.
type pacer struct {
	interval time.Duration
	failures int
	longPoll bool // A 304 need not say, so this is remembered from the last download.
}

func (p *pacer) next(got download, err error, took time.Duration) time.Duration {
	if err != nil {
		p.failures++
		return jitter(min(firstRetry<<min(p.failures-1, 16), p.interval))
	}
	recovered := p.failures > 0
	p.failures = 0
	if got.archive != nil {
		p.longPoll = got.longPoll
	}
	switch {
	case !p.longPoll:
		return jitter(p.interval) - took
	case got.activated, recovered:
		return 0
	}
	// A cache may copy the header that promises long polling and still answer at once.
	return jitter(min(time.Second, p.interval)) - took
}

// jitter spreads clients over the upper half of d.
func jitter(d time.Duration) time.Duration {
	return d/2 + rand.N(d/2+1)
}

// sleepFor reports whether d passed before ctx ended.
func sleepFor(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}
