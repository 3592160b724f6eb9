package state

import (
	"maps"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/remit/remit/bundles"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func holding(t *testing.T, shared secret, sequence uint64, key string) *Store {
	t.Helper()
	s := &Store{Secrets: shared, Disk: bundles.DirState(t.TempDir())}
	if err := s.Save(t.Context(), bundles.Saved{Archive: []byte{byte(sequence)}, Sequence: sequence, KeyID: key, Channel: "stable"}); err != nil {
		t.Fatal(err)
	}
	return s
}

func keep(t *testing.T, s *Store, latest Confirmation, failing bool) (restored bool) {
	t.Helper()
	restored, err := s.Keep(t.Context(), latest, failing)
	if err != nil {
		t.Fatal(err)
	}
	return restored
}

func TestKeepRestoresADeletedSecret(t *testing.T) {
	shared := secret{}
	otherKey, behind, ahead := holding(t, shared, 9, "old"), holding(t, shared, 1, "key"), holding(t, shared, 2, "key")
	if _, err := ahead.DenyingSince(t.Context(), []string{"a"}, noon); err != nil {
		t.Fatal(err)
	}
	latest := Confirmation{"stable", 2, noon}
	if keep(t, ahead, latest, false) || keep(t, behind, Confirmation{"stable", 1, noon}, false) || keep(t, otherKey, Confirmation{}, false) {
		t.Error("a whole Secret was restored")
	}
	want := maps.Clone(shared)
	clear(shared)
	if !keep(t, behind, Confirmation{"stable", 1, noon}, false) || !keep(t, ahead, latest, false) {
		t.Error("a loss was not reported")
	}
	if diff := cmp.Diff(want, shared); diff != "" {
		t.Error(diff)
	}

	clear(shared)
	since, err := ahead.DenyingSince(t.Context(), []string{"a"}, noon.Add(time.Hour))
	if err != nil || !since["a"].Equal(noon.Add(time.Second)) {
		t.Errorf("a new bundle just after the loss dates the rule %v, %v", since, err)
	}
}

func TestANewPodKnowsTheBundlesAge(t *testing.T) {
	shared := secret{}
	s := holding(t, shared, 2, "key")
	for _, step := range []struct {
		name        string
		sequence    uint64
		after, want time.Duration
		failing     bool
	}{
		{"the first is recorded", 2, 0, 0, false},
		{"the next is not worth a write", 2, time.Minute, 0, false},
		{"until some minutes have passed", 2, recordEvery, recordEvery, false},
		{"or the source fails", 2, 6 * time.Minute, 6 * time.Minute, true},
		{"an earlier time changes nothing", 2, time.Minute, 6 * time.Minute, true},
		{"nor does that of another bundle", 1, time.Hour, 6 * time.Minute, true},
	} {
		keep(t, s, Confirmation{"stable", step.sequence, noon.Add(step.after)}, step.failing)
		fresh := &Store{Secrets: shared, Disk: bundles.DirState(t.TempDir())}
		if _, err := fresh.Load(t.Context()); err != nil || !fresh.Confirmed().Time.Equal(noon.Add(step.want)) {
			t.Errorf("%s: got %v, %v", step.name, fresh.Confirmed(), err)
		}
	}
}
