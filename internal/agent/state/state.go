// Package state keeps in a Secret what an agent must remember when its Pod and disk are gone.
//
// A [Store] holds the last accepted bundle and its sequence, so a rescheduled
// agent starts without its server and cannot be rolled back. [DenyingSince]
// dates the rules that spare older namespaces.
package state

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/remit/remit/bundles"
)

// SecretName is the Secret that holds the state.
const SecretName = "remit-agent-state"

const (
	archiveKey  = "bundle.tar.gz"
	sequenceKey = "sequence.json"
	sinceKey    = "denying-since.json"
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
}

func read(data map[string][]byte) bundles.Saved {
	var saved bundles.Saved
	if json.Unmarshal(data[sequenceKey], &saved) != nil {
		saved = bundles.Saved{} // The archive carries its own sequence.
	}
	saved.Archive = data[archiveKey]
	return saved
}

// Load returns the newer of the two copies. It fails if the shared one cannot be read.
func (s Store) Load(ctx context.Context) (bundles.Saved, error) {
	var shared bundles.Saved
	err := s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		shared = read(data)
		return false, nil
	})
	if err != nil {
		return bundles.Saved{}, err
	}
	local, err := s.Disk.Load(ctx)
	comparable := shared.Channel == "" || shared.Channel == local.Channel
	newer := local.Sequence > shared.Sequence || (local.Sequence == shared.Sequence && len(shared.Archive) == 0)
	if err == nil && comparable && newer {
		return local, nil
	}
	return shared, nil
}

// Save writes both copies. It leaves a newer bundle that another replica has stored.
func (s Store) Save(ctx context.Context, saved bundles.Saved) error {
	diskErr := s.Disk.Save(ctx, saved)
	archive := saved.Archive
	if len(archive) > maxArchiveBytes {
		s.OnTooLarge(fmt.Errorf("the bundle has %d bytes and Secret %s takes %d, so a new Pod needs the server in order to start",
			len(archive), SecretName, maxArchiveBytes))
		archive = nil
	}
	saved.Archive = nil
	record, _ := json.Marshal(saved) // Plain structs always encode.
	return errors.Join(diskErr, s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		stored := read(data)
		ahead := stored.Channel == saved.Channel && stored.KeyID == saved.KeyID && stored.Sequence > saved.Sequence
		if ahead || (bytes.Equal(data[sequenceKey], record) && bytes.Equal(stored.Archive, archive)) {
			return false, nil
		}
		data[sequenceKey], data[archiveKey] = record, archive
		return true, nil
	}))
}

// DenyingSince returns when each of the rules began to deny in this cluster,
// and forgets all others. For a rule that is new it records the next whole
// second, because creation times have no fraction: do not enforce it before then.
func DenyingSince(ctx context.Context, secrets secretEditor, rules []string, now time.Time) (map[string]time.Time, error) {
	var since map[string]time.Time
	err := secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		var known map[string]time.Time
		_ = json.Unmarshal(data[sinceKey], &known) // Damaged dates start again, which spares what runs.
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
	return since, err
}
