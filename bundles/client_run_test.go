package bundles

import (
	"errors"
	"testing"
	"time"
)

func TestPacing(t *testing.T) {
	const interval = 16 * time.Second
	pace := pacer{interval: interval}
	within := func(what string, got, most time.Duration) {
		t.Helper()
		if got < most/2 || got > most {
			t.Errorf("%s: pause %s, want from %s to %s", what, got, most/2, most)
		}
	}
	within("after a download from a mirror", pace.next(download{archive: []byte{}, activated: true}, nil, 0), interval)
	within("after a download from a long-polling server", pace.next(download{archive: []byte{}, activated: true, longPoll: true}, nil, 0), 0)
	within("after a long poll that came back at once", pace.next(download{}, nil, 0), time.Second)
	if got := pace.next(download{}, nil, longPollWait); got > 0 {
		t.Errorf("after a whole long poll: pause %s", got)
	}
	distinct := map[time.Duration]bool{}
	for i := range 100 {
		got := pace.next(download{}, errors.New("down"), 0)
		within("after a failure", got, min(firstRetry<<min(i, 10), interval))
		distinct[got] = true
	}
	if len(distinct) < 50 {
		t.Errorf("only %d distinct pauses in 100", len(distinct))
	}
	within("after recovering", pace.next(download{}, nil, 0), 0)
}
