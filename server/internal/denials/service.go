// Package denials carries what agents report back to the people who can act on it.
//
// A report's events are stored before it is answered, and a second copy of one
// is dropped. Intake turns them into one pending record for each violation.
// The inquiry finds each record's cause, joins those of one object that share a
// cause, and queues the news in the same transaction. It also finds the outcome,
// once every cluster has shown that the denial is over.
//
// All of this is done in short transactions, in which the clusters take turns.
// An event that keeps failing is set aside as a dead letter.
package denials

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/labstack/echo/v4"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/attribute"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// Service takes reports and keeps the records of denials.
type Service struct {
	db       *store.Store
	config   *routing.Config
	finder   *attribute.Finder
	log      *slog.Logger
	resolved *prometheus.HistogramVec
	overflow prometheus.Counter
	// turns holds a *store.SearchTurn for each lane.
	turns sync.Map
}

// New returns a service on the database.
func New(db *store.Store, config *routing.Config, finder *attribute.Finder, log *slog.Logger, metrics prometheus.Registerer) *Service {
	metrics.MustRegister(openDenials{db}, backlog{db})
	return &Service{
		db: db, config: config, finder: finder, log: log,
		resolved: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "remit_denial_resolve_seconds", Help: "Time from a denial's first sighting to the evidence that it is over.",
			Buckets: []float64{60, 300, 900, 3600, 4 * 3600, 24 * 3600, 7 * 24 * 3600, 30 * 24 * 3600},
		}, []string{"team", "severity", "outcome"}),
		overflow: promauto.With(metrics).NewCounter(prometheus.CounterOpts{
			Name: "remit_denials_dropped_total", Help: "Violations not recorded because their cluster had too many open records.",
		}),
	}
}

// Workers returns the service's background work.
func (s *Service) Workers() []func(context.Context, *slog.Logger) {
	return []func(context.Context, *slog.Logger){
		func(ctx context.Context, log *slog.Logger) {
			s.db.Watch(ctx, log, store.TopicEvents, 2*time.Second, s.newScheduler().takeEvents)
		},
		func(ctx context.Context, log *slog.Logger) {
			s.db.RunLanes(ctx, log, store.Lanes{Topic: store.TopicDenials, Width: 4, Due: s.db.RecordLanes, Work: s.inquire})
		},
		func(ctx context.Context, log *slog.Logger) {
			s.db.Watch(ctx, log, "holds", holdPeriod, s.newHoldWatch().step)
		},
		func(ctx context.Context, log *slog.Logger) {
			s.db.Watch(ctx, log, store.TopicExpiries, expiryPeriod, s.announceExpiries)
		},
		func(ctx context.Context, log *slog.Logger) { s.db.Watch(ctx, log, "pruning", time.Hour, s.prune) },
	}
}

// eventMemory is how long a second copy of an event is recognised.
const eventMemory = 48 * time.Hour

func (s *Service) prune(ctx context.Context) error {
	for more := true; more; {
		if err := s.db.UpdateDenials(ctx, func(tx *store.Tx) (err error) {
			if more, err = tx.PruneEvents(ctx, time.Now().Add(-eventMemory)); err != nil || more {
				return err
			}
			more, err = tx.PruneDenials(ctx, time.Now().Add(-time.Duration(s.config.Retention)))
			return err
		}); err != nil {
			return err
		}
	}
	return nil
}

// Routes returns the route that agents report to, those that show denials, and those of dead letters.
func (s *Service) Routes() []httpapi.Route {
	return []httpapi.Route{
		{Method: http.MethodPost, Path: api.ReportsPath, Access: httpapi.Report, MaxBodyBytes: api.MaxReportBytes, Handle: s.takeReport},
		{Method: http.MethodGet, Path: api.DenialsPath, Access: httpapi.Read, Handle: s.list},
		{Method: http.MethodGet, Path: api.DenialsPath + "/:id", Access: httpapi.Read, Handle: s.show},
		{Method: http.MethodGet, Path: api.DeadLettersPath, Access: httpapi.Read, Handle: s.listDeadLetters},
		{Method: http.MethodPost, Path: api.DeadLettersPath + "/:id/retry", Access: httpapi.Publish, Handle: s.changeDeadLetters((*store.Tx).RetryDeadLetters)},
		{Method: http.MethodDelete, Path: api.DeadLettersPath + "/:id", Access: httpapi.Publish, Handle: s.changeDeadLetters((*store.Tx).DiscardDeadLetters)},
	}
}

func (s *Service) list(c echo.Context) error {
	filter, err := api.ParseDenialFilter(c.QueryParams())
	if err != nil {
		return httpapi.Refuse(http.StatusBadRequest, err)
	}
	limit, err := httpapi.Limit(c)
	if err != nil {
		return err
	}
	list, err := s.db.Denials(c.Request().Context(), filter, limit)
	if err != nil {
		return err
	}
	return c.JSON(http.StatusOK, list)
}

func (s *Service) show(c echo.Context) error {
	denial, err := s.db.Denial(c.Request().Context(), c.Param("id"))
	switch {
	case errors.Is(err, store.ErrNotFound):
		return diag.WithHint(httpapi.Errorf(http.StatusNotFound, "there is no denial %.64q", c.Param("id")),
			"see the ids with remit denials list; old records are pruned")
	case err != nil:
		return err
	}
	return c.JSON(http.StatusOK, denial)
}
