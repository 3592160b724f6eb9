package queue

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/http"
	"time"

	"github.com/remit/remit/internal/api"
)

const (
	heartbeat      = 30 * time.Second
	requestTimeout = 30 * time.Second
	firstRetry     = 250 * time.Millisecond
	lastRetry      = 15 * time.Second
)

var errUnacceptable = errors.New("the server refused the report")

// Sender posts a queue's events to a server.
type Sender struct {
	Queue   *Queue
	Client  *api.Client
	Cluster string
	// Status is asked before each report.
	Status func() api.AgentStatus
	// OnResult is told how each attempt went.
	OnResult func(error)
}

// Run sends events as they come, and a heartbeat when none do, until ctx ends.
func (s *Sender) Run(ctx context.Context) {
	retry := firstRetry
	for {
		err := s.Flush(ctx)
		if ctx.Err() != nil {
			return
		}
		s.OnResult(err)
		pause, woken := heartbeat, s.Queue.added
		if err == nil {
			retry = firstRetry
		} else {
			pause, woken = retry/2+rand.N(retry/2), nil
			retry = min(2*retry, lastRetry)
		}
		select {
		case <-ctx.Done():
			return
		case <-woken:
		case <-time.After(pause):
		}
	}
}

// Flush sends at least one report, and as many as it takes to empty the queue.
func (s *Sender) Flush(ctx context.Context) error {
	suspects := 0 // How many of the oldest events go singly, because the server refused them together.
	for {
		limit := api.MaxReportEvents
		if suspects > 0 {
			limit, suspects = 1, suspects-1
		}
		events, names := s.Queue.peek(limit)
		err := s.post(ctx, events)
		switch {
		case err == nil:
			s.Queue.remove(names)
		case !errors.Is(err, errUnacceptable) || len(events) == 0:
			return err
		case len(events) > 1:
			suspects = len(events)
		default:
			// The event is to blame only if the server takes a report without it.
			if err := s.post(ctx, nil); err != nil {
				return err
			}
			s.Queue.remove(names)
			s.Queue.CountDrop()
			s.OnResult(err)
		}
		if s.Queue.Len() == 0 {
			return nil
		}
	}
}

func (s *Sender) post(ctx context.Context, events []api.Event) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	err := s.Client.Do(ctx, http.MethodPost, api.ReportsPath, api.AgentReport{Cluster: s.Cluster, Agent: s.Status(), Events: events}, nil)
	switch api.Status(err) {
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge, http.StatusUnprocessableEntity:
		return fmt.Errorf("%w: %w", errUnacceptable, err)
	}
	if err != nil {
		return fmt.Errorf("send a report: %w", err)
	}
	return nil
}
