package state

import (
	"context"
	"encoding/json"
	"time"
)

// recordEvery spares etcd a write of the whole Secret each time that the source answers.
const recordEvery = 5 * time.Minute

// Confirmation says when a source last confirmed that a bundle was its newest.
type Confirmation struct {
	Channel  string    `json:"channel"`
	Sequence uint64    `json:"sequence"`
	Time     time.Time `json:"time"`
}

func readConfirmation(data map[string][]byte) Confirmation {
	var c Confirmation
	if json.Unmarshal(data[confirmedKey], &c) != nil {
		return Confirmation{}
	}
	return c
}

// Confirmed returns the confirmation that [Store.Load] found, which an earlier run or another replica recorded.
func (s *Store) Confirmed() Confirmation {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.confirmed
}

// Keep writes back what the Secret has lost, and records the latest
// confirmation: every few minutes or, if the source is failing, at once.
// It reports whether anything was lost.
func (s *Store) Keep(ctx context.Context, latest Confirmation, failing bool) (restored bool, err error) {
	s.mu.Lock()
	saved, since := s.saved, s.since
	s.mu.Unlock()
	if saved.Sequence == 0 && len(since) == 0 {
		return false, nil
	}
	err = s.Secrets.EditSecret(ctx, SecretName, func(data map[string][]byte) (bool, error) {
		// What another replica has stored stays, or two that disagree would take turns.
		stored := read(data)
		behind := sameSeries(stored, saved) && (stored.Sequence < saved.Sequence || stored.Sequence == saved.Sequence && len(stored.Archive) == 0)
		restored = saved.Sequence > 0 && (stored.Sequence == 0 || behind) && write(data, saved)
		if len(since) > 0 && len(data[sinceKey]) == 0 {
			data[sinceKey], _ = json.Marshal(since) // Times of the clock always encode.
			restored = true
		}
		ofStored := latest.Sequence > 0 && latest.Sequence == read(data).Sequence && latest.Channel == read(data).Channel
		recorded := ofStored && record(data, latest, failing)
		return restored || recorded, nil
	})
	return restored && err == nil, err
}

func record(data map[string][]byte, latest Confirmation, atOnce bool) (changed bool) {
	stored := readConfirmation(data)
	otherBundle := stored.Sequence != latest.Sequence || stored.Channel != latest.Channel
	newerBy := latest.Time.Sub(stored.Time)
	due := otherBundle || newerBy >= recordEvery || atOnce && newerBy > 0
	if latest.Time.IsZero() || !due {
		return false
	}
	data[confirmedKey], _ = json.Marshal(latest) // Times of the clock always encode.
	return true
}
