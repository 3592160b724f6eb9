// Package state keeps in a Secret what an agent must remember when its Pod and disk are gone.
//
// A [Store] holds the last accepted bundle and its sequence, so a rescheduled
// agent starts without its server and cannot be rolled back. It also holds the
// bundle's age, and the dates of the rules that spare older namespaces.
// [Store.Keep] writes all of it back when the Secret has been deleted.
package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/remit/remit/bundles"
)

// SecretName is the Secret that holds the state.
const SecretName = "remit-agent-state"

const (
	archiveKey   = "bundle.tar.gz"
	sequenceKey  = "sequence.json"
	sinceKey     = "denying-since.json"
	confirmedKey = "confirmed.json"
	// A Secret holds 1 MiB in all.
	maxArchiveBytes = 960 << 10
)

type secretEditor interface {
	EditSecret(ctx context.Context, name string, edit func(map[string][]byte) (bool, error)) error
}

// Store is a [bundles.State] that all replicas share, with a copy on each one's disk.
type Store struct {
	Secrets secretEditor
	Disk    bundles.DirState
	// OnTooLarge is told of a bundle that only the disk could take.
	OnTooLarge func(error)

	mu        sync.Mutex // It guards the rest, which is what this replica knows.
	saved     bundles.Saved
	since     map[string]time.Time
	confirmed Confirmation
}

func read(data map[string][]byte) bundles.Saved {
	var saved bundles.Saved
	if json.Unmarshal(data[sequenceKey], &saved) != nil {
		saved = bundles.Saved{} // The archive carries its own sequence.
	}
	saved.Archive = data[archiveKey]
	return saved
}

// write stores a bundle, and reports whether that changed anything.
func write(data map[string][]byte, saved bundles.Saved) bool {
	archive := saved.Archive
	if len(archive) > maxArchiveBytes {
		archive = nil
	}
	saved.Archive = nil
	record, _ := json.Marshal(saved) // Plain structs always encode.
	changed := !bytes.Equal(data[sequenceKey], record) || !bytes.Equal(data[archiveKey], archive)
	data[sequenceKey], data[archiveKey] = record, archive
	return changed
}

// sameSeries reports whether the sequences of two bundles can be compared.
func sameSeries(a, b bundles.Saved) bool { return a.Channel == b.Channel && a.KeyID == b.KeyID }

// Load returns the newer of the two copies. It fails if the shared one cannot be read.
func (s *Store) Load(ctx context.Context) (bundles.Saved, error) {
	var saved bundles.Saved
	var confirmed Confirmation
	err := s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		saved, confirmed = read(data), readConfirmation(data)
		return false, nil
	})
	if err != nil {
		return bundles.Saved{}, err
	}
	local, err := s.Disk.Load(ctx)
	comparable := saved.Channel == "" || saved.Channel == local.Channel
	newer := local.Sequence > saved.Sequence || (local.Sequence == saved.Sequence && len(saved.Archive) == 0)
	if err == nil && comparable && newer {
		saved = local
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved, s.confirmed = saved, confirmed
	return saved, nil
}

// Save writes both copies. It leaves a newer bundle that another replica has stored.
func (s *Store) Save(ctx context.Context, saved bundles.Saved) error {
	diskErr := s.Disk.Save(ctx, saved)
	if len(saved.Archive) > maxArchiveBytes {
		s.OnTooLarge(fmt.Errorf("the bundle has %d bytes and Secret %s takes %d, so a new Pod needs the server in order to start",
			len(saved.Archive), SecretName, maxArchiveBytes))
	}
	err := s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		stored := read(data)
		ahead := sameSeries(stored, saved) && stored.Sequence > saved.Sequence
		return !ahead && write(data, saved), nil
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.saved = saved
	return errors.Join(diskErr, err)
}

// DenyingSince returns when each of the rules began to deny in this cluster,
// and forgets all others. For a rule that is new it records the next whole
// second, because creation times have no fraction: do not enforce it before then.
func (s *Store) DenyingSince(ctx context.Context, rules []string, now time.Time) (map[string]time.Time, error) {
	s.mu.Lock()
	remembered := s.since
	s.mu.Unlock()
	var since map[string]time.Time
	err := s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		var known map[string]time.Time
		if json.Unmarshal(data[sinceKey], &known) != nil {
			known = remembered // If nobody knows the dates they start again, which spares what runs.
		}
		since = map[string]time.Time{}
		for _, rule := range rules {
			if since[rule] = known[rule]; since[rule].IsZero() {
				since[rule] = now.UTC().Truncate(time.Second).Add(time.Second)
			}
		}
		record, err := json.Marshal(since)
		changed := !bytes.Equal(record, data[sinceKey])
		data[sinceKey] = record
		return changed, err
	})
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.since = since
	}
	return since, err
}
