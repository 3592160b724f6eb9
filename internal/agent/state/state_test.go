package state

import (
	"context"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
)

type secret map[string][]byte

func (s secret) EditSecret(_ context.Context, _ string, edit func(map[string][]byte) (bool, error)) error {
	_, err := edit(s)
	return err
}

func TestStore(t *testing.T) {
	shared, warnings := secret{}, 0
	replica := func() *Store {
		return &Store{Secrets: shared, Disk: bundles.DirState(t.TempDir()), OnTooLarge: func(error) { warnings++ }}
	}
	save := func(s *Store, sequence uint64, size int) bundles.Saved {
		saved := bundles.Saved{Archive: make([]byte, size), Sequence: sequence, KeyID: "key", Channel: "stable"}
		if err := s.Save(t.Context(), saved); err != nil {
			t.Fatal(err)
		}
		return saved
	}
	expect := func(what string, s *Store, want bundles.Saved) {
		if got, err := s.Load(t.Context()); err != nil || !cmp.Equal(got, want) {
			t.Errorf("%s: loaded sequence %d with %d bytes, %v", what, got.Sequence, len(got.Archive), err)
		}
	}
	ahead, behind := replica(), replica()
	newest := save(ahead, 2, 20)
	save(behind, 1, 10)
	expect("a new Pod", replica(), newest)
	expect("the replica that was behind", behind, newest)

	large := save(ahead, 3, maxArchiveBytes+1)
	expect("a large bundle, from disk", ahead, large)
	large.Archive = nil
	if expect("a large bundle, in a new Pod", replica(), large); warnings != 1 {
		t.Errorf("%d warnings about its size, want 1", warnings)
	}
}

func TestDenyingSince(t *testing.T) {
	shared, start := secret{}, time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	at := func(seconds int) time.Time { return start.Add(time.Duration(seconds) * time.Second) }
	for _, step := range []struct {
		now   time.Time
		rules []string
		want  map[string]time.Time
	}{
		{at(0).Add(time.Millisecond), []string{"a"}, map[string]time.Time{"a": at(1)}},
		{at(10), []string{"a", "b"}, map[string]time.Time{"a": at(1), "b": at(11)}},
		{at(20), []string{"b"}, map[string]time.Time{"b": at(11)}},
		{at(30), []string{"a"}, map[string]time.Time{"a": at(31)}},
	} {
		if got, err := (&Store{Secrets: shared}).DenyingSince(t.Context(), step.rules, step.now); err != nil || !cmp.Equal(got, step.want) {
			t.Errorf("at %s: got %v, %v, want %v", step.now, got, err, step.want)
		}
	}
}
