// Package outbox delivers the news of denials to forges and channels.
//
// News is queued in the transaction that changes the record, and leaves the queue
// only once it has been delivered. A sender claims a delivery for a while before
// it sends, so that one replica sends and another takes over from one that died.
// A comment or a status is the same however often it is sent. A channel can get
// a message twice, with one id, if its sender dies before it notes the answer.
package outbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/chat"
	"github.com/remit/remit/internal/forge"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/routing"
	"github.com/remit/remit/server/internal/store"
)

const (
	// sendTime must stay below claimTime, or two replicas could send at once.
	sendTime      = 15 * time.Second
	claimTime     = 20 * time.Second
	maxBackoff    = 5 * time.Minute
	maxErrorBytes = 500
	// StatusName is the commit status that a refusal sets.
	StatusName = "remit/cluster"
)

// Backoff is the wait after that many failed attempts.
func Backoff(attempts int) time.Duration { return min(time.Second<<min(attempts-1, 10), maxBackoff) }

// Sender empties the outbox.
type Sender struct {
	db       *store.Store
	config   *routing.Config
	forge    func(repository string) (forge.Client, error)
	log      *slog.Logger
	notified *prometheus.HistogramVec
	attempts *prometheus.CounterVec
}

// New returns a sender. It fails if a channel's secret cannot be read.
func New(db *store.Store, config *routing.Config, open func(string) (forge.Client, error), log *slog.Logger, metrics prometheus.Registerer) (*Sender, error) {
	s := &Sender{
		db: db, config: config, forge: open, log: log,
		notified: promauto.With(metrics).NewHistogramVec(prometheus.HistogramOpts{
			Name: "remit_denial_notify_seconds", Help: "Time from a denial's first sighting to the first comment, status or message about it.",
			Buckets: []float64{1, 2, 5, 15, 30, 60, 300, 900, 3600},
		}, []string{"team", "severity"}),
		attempts: promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
			Name: "remit_deliveries_total", Help: "Attempts to deliver a comment, status or message.",
		}, []string{"result"}),
	}
	for name := range config.Channels {
		if err := chat.CheckSecret(config, name); err != nil {
			return nil, fmt.Errorf("channel %s: %w", name, err)
		}
	}
	return s, nil
}

// Run delivers until ctx ends.
func (s *Sender) Run(ctx context.Context, log *slog.Logger) {
	s.db.RunLanes(ctx, log, store.Lanes{Topic: store.TopicOutbox, Width: 16, Due: s.db.OutboxLanes, Work: s.drain})
}

func (s *Sender) drain(ctx context.Context, lane string) error {
	for {
		d, err := s.claim(ctx, lane)
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil || d.ID == "" {
			return err
		}
		// A shutdown lets the attempt finish, so that a restart does not repeat it.
		sending, cancel := context.WithTimeout(context.WithoutCancel(ctx), sendTime)
		failure := s.send(sending, d)
		cancel()
		if err := s.finish(context.WithoutCancel(ctx), d, failure); err != nil {
			return err
		}
	}
}

// claim returns the zero Delivery if it only dropped one that had no news left.
func (s *Sender) claim(ctx context.Context, lane string) (claimed store.Delivery, err error) {
	err = s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		now := time.Now()
		d, err := tx.NextDelivery(ctx, lane, now)
		if err != nil {
			return err
		}
		records, err := tx.RecordsIn(ctx, d.ID)
		if err != nil {
			return err
		}
		if len(records) == 0 && !d.Alone {
			return tx.DeleteDelivery(ctx, d.ID)
		}
		if d.Address.Channel != "" && d.Payload == "" {
			d.Payload = payload(d.ID, notice.Site(s.config.URL), denialsOf(records), now)
		}
		d.Attempts, d.Due = d.Attempts+1, now.Add(claimTime)
		claimed = d
		return tx.Reschedule(ctx, d)
	})
	return claimed, err
}

func denialsOf(records []store.Record) []api.Denial {
	denials := make([]api.Denial, len(records))
	for i, r := range records {
		denials[i] = r.Denial
	}
	return denials
}

func (s *Sender) send(ctx context.Context, d store.Delivery) error {
	to := d.Address
	if to.Channel != "" {
		return chat.Post(ctx, s.config, to.Channel, d.ID, []byte(d.Payload))
	}
	client, err := s.forge(to.Repository)
	if err != nil {
		return err
	}
	if to.Held {
		return s.commentOnHeld(ctx, client, to)
	}
	tag := store.TagCommit(to.Repository, to.Commit)
	if to.Pull != 0 {
		tag = store.TagPull(to.Repository, to.Pull)
	}
	records, err := s.db.RecordsTagged(ctx, tag)
	if err != nil {
		return err
	}
	var refusals []api.Denial
	for _, r := range records {
		if r.Severity == api.SeverityRefused {
			refusals = append(refusals, r.Denial)
		}
	}
	switch site := notice.Site(s.config.URL); {
	case len(refusals) == 0:
		return nil
	case to.Pull != 0:
		return forge.UpsertComment(ctx, client, to.Pull, "denials", site.Comment(refusals))
	default:
		return client.SetStatus(ctx, to.Commit, site.Status(StatusName, refusals))
	}
}

func (s *Sender) finish(ctx context.Context, d store.Delivery, failure error) error {
	now := time.Now()
	var first []api.Denial
	err := s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		if failure != nil {
			d.Due, d.Error = now.Add(Backoff(d.Attempts)), report.Clip(report.OneLine(failure.Error()), maxErrorBytes)
			return tx.Reschedule(ctx, d)
		}
		records, err := tx.RecordsIn(ctx, d.ID)
		if err != nil {
			return err
		}
		for _, r := range records {
			if r.Notified.IsZero() {
				r.Notified, first = now, append(first, r.Denial)
			}
			r.Note(now, api.TimelineNotified, "", "Delivered: "+d.Target+".")
			if err := tx.PutRecord(ctx, r); err != nil {
				return err
			}
		}
		return tx.DeleteDelivery(ctx, d.ID)
	})
	if failure != nil {
		s.attempts.WithLabelValues("failed").Inc()
		s.log.Warn("a delivery failed, and will be retried", "target", d.Target, "attempts", d.Attempts, "error", failure)
		return err
	}
	s.attempts.WithLabelValues("delivered").Inc()
	for _, denial := range first {
		for _, team := range denial.TeamLabels() {
			s.notified.WithLabelValues(team, string(denial.Severity)).Observe(now.Sub(denial.Opened).Seconds())
		}
	}
	return err
}
