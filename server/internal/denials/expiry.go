package denials

import (
	"context"
	"time"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/notice"
	"github.com/remit/remit/server/internal/outbox"
	"github.com/remit/remit/server/internal/store"
)

const (
	expiryPeriod = time.Minute
	// roundExpiries bounds the transaction that queues the messages.
	roundExpiries = 1000
)

// noteExpiries keeps the exemptions that an audit found in use and that end soon. One that lifts nothing concerns no team.
func (in *intake) noteExpiries(ctx context.Context, result api.AuditResult) error {
	for _, exemption := range result.Exemptions {
		if left := exemption.Expires.Sub(in.now); left <= 0 || left > time.Duration(in.config.ExpiryNotice) {
			continue
		}
		expiry := api.Expiry{ExemptionInUse: exemption, Object: result.Workload, Cluster: in.Cluster}
		if err := in.tx.AddExpiry(ctx, store.Expiry{Expiry: expiry, Unit: result.Unit, Policy: in.Policy, Found: in.now}); err != nil {
			return err
		}
	}
	return nil
}

// announceExpiries finds the teams of the pending expiries, and gives each channel one message for all of them.
func (s *Service) announceExpiries(ctx context.Context) error {
	pending, err := s.db.PendingExpiries(ctx, roundExpiries)
	if err != nil || len(pending) == 0 {
		return err
	}
	inquiry := s.finder.Begin()
	defer inquiry.End()
	var routed []store.Expiry
	for _, e := range pending {
		err := guarded(ctx, func(ctx context.Context) (err error) {
			e.Teams, err = inquiry.Teams(ctx, e.Object, api.Sighting{Cluster: e.Cluster, Unit: e.Unit, Policy: e.Policy})
			return err
		})
		// While the repository cannot be read, the routes' team is better than nobody, but only after a while.
		if err == nil || time.Since(e.Found) > patience {
			routed = append(routed, e)
		}
	}
	return s.db.UpdateDenials(ctx, func(tx *store.Tx) error {
		news := map[string][]api.Expiry{}
		for _, e := range routed {
			untold, err := tx.FinishExpiry(ctx, e, s.config.ChannelsOf(e.Teams))
			if err != nil {
				return err
			}
			for _, channel := range untold {
				news[channel] = append(news[channel], e.Expiry)
			}
		}
		for channel, expiries := range news {
			if err := outbox.AnnounceExpiries(ctx, tx, notice.Site(s.config.URL), channel, expiries, time.Now()); err != nil {
				return err
			}
		}
		return nil
	})
}
