package kube

import (
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/watch"
)

func TestALinkReportsAnOutageAndEndsItPromptly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		changes := 0
		l := &link{onChange: func() { changes++ }}
		expect := func(when string, lag time.Duration, text string) {
			t.Helper()
			err := l.problem(time.Now())
			if got := l.lag(time.Now()); got != lag || (err == nil) != (text == "") || err != nil && !strings.Contains(err.Error(), text) {
				t.Errorf("%s: the lag is %s with %v, want %s with %q", when, got, err, lag, text)
			}
		}
		l.track(watch.NewFake()).Stop()
		time.Sleep(time.Minute)
		expect("after a first stream that was short", time.Minute, "may be missing")
		stream := l.track(watch.NewFake())
		time.Sleep(time.Hour)
		stream.Stop()
		stream = l.track(watch.NewFake())
		expect("after a routine renewal", 0, "")
		time.Sleep(time.Hour)
		stream.Stop()

		lost := time.Now()
		back, calls := lost.Add(10*time.Minute), 0
		failures := []error{errors.New("connection refused"), apierrors.NewTooManyRequests("starting", 1), apierrors.NewForbidden(l.resource, "", errors.New("no roles yet"))}
		_, err := persist(t.Context(), l, func() (bool, error) {
			if calls++; calls == 5 {
				expect("during the outage", time.Since(lost), "may be missing: connection refused")
			}
			if time.Now().Before(back) {
				return false, failures[(calls-1)%len(failures)]
			}
			return true, nil
		})
		if late := time.Since(back); err != nil || late > 2*reconnectPause {
			t.Errorf("it reconnected %s after the API server was back, with %v", late, err)
		}

		l.track(watch.NewFake()).Stop()
		time.Sleep(time.Second)
		expect("after a stream that ended at once", time.Since(lost), "until the watch has caught up")
		l.track(watch.NewFake())
		time.Sleep(settleTime)
		if expect("after one that lasts", 0, ""); changes != 2 {
			t.Errorf("%d changes were announced, want the beginning and the end", changes)
		}
	})
}

func TestAnAnswerThatWaitingCannotMendIsPassedOn(t *testing.T) {
	l := &link{}
	for _, answer := range []error{
		apierrors.NewResourceExpired("too old"), apierrors.NewBadRequest("no streaming lists"),
		apierrors.NewNotFound(l.resource, ""), apierrors.NewForbidden(l.resource, "", errors.New("never granted")),
	} {
		if _, err := persist(t.Context(), l, func() (bool, error) { return false, answer }); !errors.Is(err, answer) {
			t.Errorf("got %v, want %v", err, answer)
		}
	}
}
