package denials

import (
	"context"
	"errors"
	"fmt"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	// turnTime is how long one event is worked on before the next cluster's turn, and how
	// long one transaction goes on taking events while other writers wait.
	turnTime = 50 * time.Millisecond
	// maxEventAttempts is how often an event may fail without progress before it is set aside. The waits between add up to 15 s.
	maxEventAttempts = 5
	// heldAudits is how many large audits keep their results in memory between turns. Any others read theirs again.
	heldAudits = 8
)

// scheduler takes events in short turns, so that no cluster's event keeps another's waiting. Each cluster's are taken in order.
type scheduler struct {
	*Service
	turn   store.EventTurn
	audits *lru.Cache[string, auditResults]
}

func (s *Service) newScheduler() *scheduler {
	audits, _ := lru.New[string, auditResults](heldAudits) // It fails for a size below 1.
	return &scheduler{Service: s, audits: audits}
}

// takeEvents returns once no event is due.
func (s *scheduler) takeEvents(ctx context.Context) error {
	for {
		peek := s.turn
		if _, err := s.db.NextEvent(ctx, &peek, time.Now()); err != nil {
			return ignoreAbsent(err)
		}
		var failed *store.StoredEvent
		err := s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
			for start := time.Now(); time.Since(start) < turnTime; {
				event, err := tx.NextEvent(ctx, &s.turn, time.Now())
				if err != nil {
					return ignoreAbsent(err)
				}
				if err := s.takeTurn(ctx, tx, event); err != nil {
					failed = &event
					return err
				}
			}
			return nil
		})
		if failed != nil && ctx.Err() == nil {
			err = s.countFailure(ctx, *failed, err)
		}
		if err != nil {
			return err
		}
	}
}

// takeTurn works on an event until it is finished or its turn is over. It turns a panic into an error, because the event may hold anything.
func (s *scheduler) takeTurn(ctx context.Context, tx *store.Tx, stored store.StoredEvent) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("intake broke down: %v", cause)
		}
	}()
	event, err := stored.Decode()
	if err != nil {
		return err
	}
	now := time.Now()
	in := &intake{Service: s.Service, tx: tx, audits: s.audits, Event: event, Cluster: stored.Cluster, progress: &stored.Progress, now: now, until: now.Add(turnTime)}
	switch err := in.take(ctx); {
	case errors.Is(err, errTurnOver):
		return tx.PauseEvent(ctx, stored)
	case err != nil:
		return err
	}
	if err := tx.FinishEvent(ctx, stored); err != nil || event.Audit == nil || event.Audit.Summary == nil {
		return err
	}
	s.audits.Remove(in.auditKey())
	return tx.FinishAudit(ctx, stored.Cluster, event.Audit.Run)
}

// countFailure postpones an event, or sets it aside. While the database is down this fails too, so an outage counts against no event.
func (s *scheduler) countFailure(ctx context.Context, event store.StoredEvent, failure error) error {
	now, attempts := time.Now(), event.Attempts+1
	reason := report.Clip(report.OneLine(failure.Error()), maxErrorBytes)
	if err := s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		if attempts < maxEventAttempts {
			return tx.PostponeEvent(ctx, event, reason, now.Add(outbox.Backoff(attempts)))
		}
		return tx.SetEventAside(ctx, event, reason, now)
	}); err != nil {
		return err
	}
	if attempts < maxEventAttempts {
		s.log.Warn("an event failed, and will be retried", "cluster", event.Cluster, "attempts", attempts, "error", failure)
	} else {
		s.log.Error("an event keeps failing, and was set aside; see remit dead-letters list", "cluster", event.Cluster, "attempts", attempts, "error", failure)
	}
	return nil
}
