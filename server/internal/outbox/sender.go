// Package outbox delivers the news of denials to forges and channels.
//
// News is queued in the transaction that changes the record, and leaves the queue
// only once it has been delivered. A sender claims a delivery for a while before
// it sends, so that one replica sends and another takes over from one that died.
// A comment or a status is the same however often it is sent. A channel can get
// a message twice, with one id, if its sender dies before it notes the answer.
// A delivery that its receiver refuses is set aside as a dead letter, so that it holds up no later news.
package outbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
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
	for _, result := range []string{"delivered", "failed", "set-aside"} {
		s.attempts.WithLabelValues(result)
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
		switch {
		case err != nil:
		case d.ID == "":
			continue
		case !d.Delivered.IsZero():
			err = s.noteDelivered(ctx, d)
		default:
			err = s.attempt(ctx, d)
		}
		if errors.Is(err, store.ErrNotFound) {
			return nil
		}
		if err != nil {
			return err
		}
	}
}

// claim returns the zero Delivery if it only dropped one that had no news left. One that has been delivered needs no claim.
func (s *Sender) claim(ctx context.Context, lane string) (claimed store.Delivery, err error) {
	err = s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		now := time.Now()
		d, err := tx.NextDelivery(ctx, lane, now)
		if err != nil || !d.Delivered.IsZero() {
			claimed = d
			return err
		}
		hasNews, err := tx.TellsOfDenials(ctx, d.ID)
		if err != nil {
			return err
		}
		if !hasNews && !d.Alone {
			return tx.DeleteDelivery(ctx, d.ID)
		}
		d.Attempts, d.Due = d.Attempts+1, now.Add(claimTime)
		claimed = d
		return tx.Reschedule(ctx, d)
	})
	return claimed, err
}

func (s *Sender) attempt(ctx context.Context, d store.Delivery) error {
	if d.Address.Channel != "" && d.Payload == "" {
		switch err := s.compose(ctx, &d); {
		case errors.Is(err, store.ErrNotFound), err != nil && ctx.Err() != nil:
			return err
		case err != nil:
			return s.noteFailure(ctx, d, err)
		}
	}
	// A shutdown lets the attempt finish, so that a restart does not repeat it.
	ctx = context.WithoutCancel(ctx)
	sending, cancel := context.WithTimeout(ctx, sendTime)
	defer cancel()
	if failure := s.send(sending, d); failure != nil {
		return s.noteFailure(ctx, d, failure)
	}
	s.attempts.WithLabelValues("delivered").Inc()
	return s.noteDelivered(ctx, d)
}

// compose words a channel's message and stores it, so that a repeat is the same. It reads outside
// any transaction, since a digest may tell of tens of thousands of denials, and renews the claim as it goes.
func (s *Sender) compose(ctx context.Context, d *store.Delivery) error {
	renew := func() error {
		d.Due = time.Now().Add(claimTime)
		return s.db.UpdateDenials(ctx, func(tx *store.Tx) error { return tx.Reschedule(ctx, *d) })
	}
	var denials []api.Denial
	for after := ""; ; {
		records, err := s.db.RecordsIn(ctx, d.ID, after)
		if err == nil && time.Until(d.Due) < claimTime/2 {
			err = renew()
		}
		if err != nil {
			return err
		}
		if len(records) == 0 {
			break
		}
		for _, r := range records {
			denials, after = append(denials, abridged(r.Denial)), r.ID
		}
	}
	if len(denials) == 0 {
		return store.ErrNotFound // They were pruned just now, and the next claim drops the delivery.
	}
	slices.SortStableFunc(denials, func(a, b api.Denial) int { return a.Opened.Compare(b.Opened) })
	d.Payload = payload(d.ID, notice.Site(s.config.URL), denials, time.Now())
	return renew()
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

func (s *Sender) noteFailure(ctx context.Context, d store.Delivery, failure error) error {
	wait, setAside := afterFailure(failure, d.Attempts)
	now := time.Now()
	d.Due, d.Error = now.Add(wait), report.Clip(report.OneLine(failure.Error()), maxErrorBytes)
	if setAside {
		d.Due, d.SetAside = now, now
		s.attempts.WithLabelValues("set-aside").Inc()
		s.log.Error("a delivery was refused, and was set aside; see remit dead-letters list", "target", d.Target, "attempts", d.Attempts, "error", failure)
	} else {
		s.attempts.WithLabelValues("failed").Inc()
		s.log.Warn("a delivery failed, and will be retried", "target", d.Target, "attempts", d.Attempts, "wait", wait, "error", failure)
	}
	return s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		if setAside {
			if err := supersede(ctx, tx, d); err != nil {
				return err
			}
		}
		return tx.Reschedule(ctx, d)
	})
}

// supersede drops the earlier dead letters of a comment or a status, since each delivery of one says all that there is to say.
func supersede(ctx context.Context, tx *store.Tx, d store.Delivery) error {
	if d.Address.Channel != "" {
		return nil
	}
	return tx.DropSetAside(ctx, d.Lane)
}

// noteDelivered puts a delivery on the timelines of a batch of its denials. If more are left, it stays in the outbox for those.
func (s *Sender) noteDelivered(ctx context.Context, d store.Delivery) error {
	delivered := cmp.Or(d.Delivered, time.Now())
	var first []api.Denial
	if err := s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		records, more, err := tx.TakeRecordsFrom(ctx, d.ID)
		if err != nil {
			return err
		}
		for _, r := range records {
			if r.Notified.IsZero() {
				r.Notified, first = delivered, append(first, r.Denial)
			}
			r.Note(delivered, api.TimelineNotified, "", "Delivered: "+d.Target+".")
			if err := tx.PutRecord(ctx, r); err != nil {
				return err
			}
		}
		if err := supersede(ctx, tx, d); err != nil {
			return err
		}
		if more {
			return tx.MarkDelivered(ctx, d.ID, delivered)
		}
		return tx.DeleteDelivery(ctx, d.ID)
	}); err != nil {
		return err
	}
	for _, denial := range first {
		for _, team := range denial.TeamLabels() {
			s.notified.WithLabelValues(team, string(denial.Severity)).Observe(delivered.Sub(denial.Opened).Seconds())
		}
	}
	return nil
}
