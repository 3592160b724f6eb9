package tree

import (
	"bytes"
	"maps"
	"slices"
	"testing"
)

func TestAReplayHoldsOnlyForTheSameAnswers(t *testing.T) {
	files := map[string]Content{"a/read": {Data: []byte("one")}, "b/listed": {}, "c/last": {}, "c/unread": {}}
	written := Transcribe(NewVirtual(files))
	_, _ = Read(written, "a/read")
	_, _ = written.Lstat("a/absent")
	_, _ = written.ReadDir("b")
	_, _ = written.ReadFile("c/last")
	text, digest := written.Result()
	for changed, holds := range map[string]bool{"c/unread": true, "b/listed": true, "a/read": false, "a/absent": false, "b/new": false} {
		other := maps.Clone(files)
		other[changed] = Content{Data: []byte("two")}
		recorder := Record(NewVirtual(other))
		if got := Replay(recorder, text); bytes.Equal(got, digest) != holds || (got != nil) != holds {
			t.Errorf("with another %s, the digest is %x", changed, got)
		}
		if wentOn := slices.Contains(recorder.Inputs(), "c/last"); wentOn != holds {
			t.Errorf("with another %s, it asked about %v", changed, recorder.Inputs())
		}
	}
	for _, damaged := range [][]byte{text[:len(text)-1], append(slices.Clone(text), '?'), slices.Concat(text, text)} {
		if got := Replay(NewVirtual(files), damaged); got != nil {
			t.Errorf("%q replays as %x", damaged, got)
		}
	}
	_, _ = written.ReadFile("a/absent")
	if text, digest := written.Result(); text != nil || digest != nil {
		t.Error("a transcript with an error in it has a result")
	}
}
