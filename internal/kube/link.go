package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
)

const (
	// reconnectPause is the least time between attempts to reach an API server that is away. The most is twice that.
	reconnectPause = 500 * time.Millisecond
	// settleTime is for how long a stream must last to count. A restarted API server
	// accepts a watch, and then ends it at once because it cannot say what was missed.
	settleTime = time.Second
)

// link tracks whether a watch is in touch with the API server.
type link struct {
	resource schema.GroupResource
	// onChange is called when a failure begins or ends.
	onChange func()

	mu  sync.Mutex
	err error
	// opened is when the present stream began, and zero without one. lost is when the first stream or the last settled one ended.
	opened, lost time.Time
}

// persist repeats a call for as long as the API server is away. Left to
// itself, client-go would wait up to a minute between attempts.
func persist[T any](ctx context.Context, l *link, call func() (T, error)) (T, error) {
	for {
		result, err := call()
		if err == nil || ctx.Err() != nil || !l.isOutage(err) {
			return result, err
		}
		l.setErr(err)
		select {
		case <-ctx.Done():
			return result, ctx.Err()
		case <-time.After(wait.Jitter(reconnectPause, 1)):
		}
	}
}

func (l *link) isOutage(err error) bool {
	var answer apierrors.APIStatus
	if !errors.As(err, &answer) {
		return true
	}
	switch answer.Status().Code {
	case http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable:
		return true
	case http.StatusUnauthorized, http.StatusForbidden:
		// An API server that is starting refuses everybody until it has read the accounts and their roles.
		lag := l.lag(time.Now())
		return lag > 0 && lag < time.Hour
	}
	return false
}

func (l *link) setErr(err error) {
	if failed, ok := errors.AsType[*url.Error](err); ok {
		err = failed.Err // The address differs from one attempt to the next, and would be logged each time.
	}
	l.mu.Lock()
	changed := (l.err == nil) != (err == nil)
	l.err = Explain(err, l.resource, "list", "watch")
	l.mu.Unlock()
	if changed && l.onChange != nil {
		l.onChange()
	}
}

// track notes when a stream begins and ends.
func (l *link) track(stream watch.Interface) watch.Interface {
	l.open(time.Now())
	l.setErr(nil)
	return trackedStream{stream, sync.OnceFunc(func() { l.close(time.Now()) })}
}

type trackedStream struct {
	watch.Interface
	onStop func()
}

func (s trackedStream) Stop() {
	s.onStop()
	s.Interface.Stop()
}

func (l *link) open(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.opened = now
}

func (l *link) close(now time.Time) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lost.IsZero() || now.Sub(l.opened) >= settleTime {
		l.lost = now
	}
	l.opened = time.Time{}
}

// lag is for how long changes may have gone unseen.
func (l *link) lag(now time.Time) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.lost.IsZero():
		return 0
	case l.opened.IsZero():
		return now.Sub(l.lost)
	case now.Sub(l.opened) < settleTime:
		return l.opened.Sub(l.lost)
	}
	return 0
}

func (l *link) failure() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.err
}

// problem is the last failure or else, when streams keep ending without one, the lag itself.
func (l *link) problem(now time.Time) error {
	lagging := l.lag(now) > settleTime
	l.mu.Lock()
	defer l.mu.Unlock()
	if !lagging {
		return l.err
	}
	since := l.lost.UTC().Format(time.RFC3339)
	if l.err == nil {
		return fmt.Errorf("changes since %s may be missing, until the watch has caught up", since)
	}
	return fmt.Errorf("changes since %s may be missing: %w", since, l.err)
}
