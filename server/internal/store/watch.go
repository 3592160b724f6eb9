package store

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"
)

// Topic names a kind of change that a worker waits for.
type Topic string

type topics struct {
	mu      sync.Mutex
	waiting map[Topic]chan struct{}
}

// next returns a channel that is closed at the topic's next change.
func (t *topics) next(topic Topic) <-chan struct{} {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.waiting == nil {
		t.waiting = map[Topic]chan struct{}{}
	}
	if t.waiting[topic] == nil {
		t.waiting[topic] = make(chan struct{})
	}
	return t.waiting[topic]
}

func (t *topics) wake(changed ...Topic) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, topic := range changed {
		if waiting, ok := t.waiting[topic]; ok {
			close(waiting)
			delete(t.waiting, topic)
		}
	}
}

func (t *topics) wakeAll() {
	t.mu.Lock()
	defer t.mu.Unlock()
	for _, waiting := range t.waiting {
		close(waiting)
	}
	clear(t.waiting)
}

// notify wakes the topic's watchers, on every replica, if the transaction commits.
func (tx *Tx) notify(ctx context.Context, topic Topic) error {
	if slices.Contains(tx.topics, topic) {
		return nil
	}
	tx.topics = append(tx.topics, topic)
	if tx.dialect.notify == "" {
		return nil
	}
	_, err := tx.exec(ctx, tx.dialect.notify, topic)
	return err
}

// Watch calls work now, after each change to the topic, and at least once a
// period in case a change went unannounced. It returns when ctx ends. It logs
// when work starts to fail and when it recovers, and not each attempt between.
func (s *Store) Watch(ctx context.Context, log *slog.Logger, topic Topic, period time.Duration, work func(context.Context) error) {
	failing := false
	for {
		changed := s.topics.next(topic) // Before the work, so that a change during it is not missed.
		err := work(ctx)
		switch {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			log.Error("background work is failing, and will be retried", "work", topic, "error", err)
		case err == nil && failing:
			log.Info("background work has recovered", "work", topic)
		}
		failing = err != nil
		select {
		case <-ctx.Done():
			return
		case <-changed:
		case <-time.After(period):
		}
	}
}
