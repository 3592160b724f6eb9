package denials

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/labstack/echo/v4"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/server/internal/fleet"
	"github.com/remit/remit/server/internal/httpapi"
	"github.com/remit/remit/server/internal/store"
)

// MaxEventsPerMinute is how many events one cluster's agents may have stored in a
// minute. Beyond it they are answered 429, and keep the rest in their queues.
const MaxEventsPerMinute = 3000

const (
	maxIDBytes = 128
	// maxClockLead is how far ahead an agent's clock may run before its times are replaced.
	maxClockLead = 5 * time.Minute
)

func (s *Service) takeReport(c echo.Context) error {
	var report api.AgentReport
	if err := httpapi.ReadJSON(c, &report); err != nil {
		return err
	}
	// Not 422, after which the agent would drop events that a corrected token can deliver.
	if token := httpapi.Caller(c); report.Cluster != token.Cluster {
		return diag.WithHint(httpapi.Errorf(http.StatusForbidden, "token %s may report for cluster %q, not %.253q", token.Name, token.Cluster, report.Cluster),
			"give the agent that name with --cluster, or make it a token with remit token create --role agent --cluster NAME")
	}
	if err := checkReport(report); err != nil {
		return httpapi.Refuse(http.StatusUnprocessableEntity, err)
	}
	throttled, err := s.storeReport(c.Request().Context(), report, time.Now())
	switch {
	case err != nil:
		return err
	case throttled:
		c.Response().Header().Set("Retry-After", "15")
		return httpapi.Errorf(http.StatusTooManyRequests, "cluster %s is over its limit of %d events a minute", report.Cluster, MaxEventsPerMinute)
	}
	return c.NoContent(http.StatusNoContent)
}

func checkReport(report api.AgentReport) error {
	if report.Agent.Instance == "" {
		return errors.New("the report has no agent.instance")
	}
	if len(report.Events) > api.MaxReportEvents {
		return fmt.Errorf("the report has %d events, over the limit of %d", len(report.Events), api.MaxReportEvents)
	}
	for i, event := range report.Events {
		switch {
		case event.ID == "" || len(event.ID) > maxIDBytes:
			return fmt.Errorf("event %d needs an id of 1 to %d bytes", i, maxIDBytes)
		case event.Time.UnixMilli() <= 0:
			return fmt.Errorf("event %d has no time", i)
		case event.Audit != nil && (event.Audit.Run == "" || len(event.Audit.Run) > maxIDBytes):
			return fmt.Errorf("event %d needs an audit run of 1 to %d bytes", i, maxIDBytes)
		}
	}
	return nil
}

// storeReport records the heartbeat in any case, and either all of the events or none.
func (s *Service) storeReport(ctx context.Context, report api.AgentReport, now time.Time) (throttled bool, err error) {
	err = s.db.Update(ctx, func(tx *store.Tx) error {
		// This also takes the cluster's lock, under which its events are counted.
		if err := fleet.Record(ctx, tx, memberOf(report, now)); err != nil || len(report.Events) == 0 {
			return err
		}
		recent, err := tx.EventsSince(ctx, report.Cluster, now.Add(-time.Minute))
		if throttled = recent+len(report.Events) > MaxEventsPerMinute; err != nil || throttled {
			return err
		}
		for _, event := range report.Events {
			// A time far ahead would make every later event look out of date.
			if event.Time.After(now.Add(maxClockLead)) {
				event.Time = now
			}
			if err := tx.AddEvent(ctx, report.Cluster, event, now); err != nil {
				return err
			}
		}
		return nil
	})
	return throttled, err
}

func memberOf(report api.AgentReport, now time.Time) api.Member {
	agent := report.Agent
	if agent.BreakGlass {
		agent.Error = cmp.Or(agent.Error, "the webhook is switched off (break-glass)")
	}
	return api.Member{
		Cluster: report.Cluster, Instance: agent.Instance, Kind: api.MemberAgent, Version: agent.Version,
		Channel: cmp.Or(agent.Policy.Channel, bundles.DefaultChannel), Revision: agent.Policy.Revision,
		Sequence: min(agent.Policy.Sequence, 1<<63-1), KeyID: agent.Policy.KeyID, Error: agent.Error, LastSeen: now, LastPull: agent.LastContact,
	}
}
