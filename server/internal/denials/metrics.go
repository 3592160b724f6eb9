package denials

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/server/internal/store"
)

var openDesc = prometheus.NewDesc("remit_denials_open", "Open denials. Every replica gives the same figure.", []string{"team", "severity"}, nil)

// openDenials counts at each scrape. With the database down it gives no figure.
type openDenials struct{ db *store.Store }

func (openDenials) Describe(to chan<- *prometheus.Desc) { to <- openDesc }

func (o openDenials) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	teams, _ := o.db.OpenByTeam(ctx)
	for _, t := range teams {
		to <- prometheus.MustNewConstMetric(openDesc, prometheus.GaugeValue, float64(t.Refused), t.Team, string(api.SeverityRefused))
		to <- prometheus.MustNewConstMetric(openDesc, prometheus.GaugeValue, float64(t.Warnings), t.Team, string(api.SeverityWarning))
	}
}

var (
	intakeDesc   = prometheus.NewDesc("remit_intake_lag_seconds", "Age of the oldest event that has not been acted on, or 0.", nil, nil)
	searchDesc   = prometheus.NewDesc("remit_search_lag_seconds", "How long the most overdue search for a cause or an outcome has been due, or 0.", nil, nil)
	deliveryDesc = prometheus.NewDesc("remit_delivery_failing_seconds", "Age of the oldest delivery whose last attempt failed, or 0.", nil, nil)
	lettersDesc  = prometheus.NewDesc("remit_dead_letters", "Events and deliveries that were set aside.", []string{"kind"}, nil)
)

// backlog measures at each scrape how far behind the background work is. With the database down it gives no figure.
type backlog struct{ db *store.Store }

func (backlog) Describe(to chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{intakeDesc, searchDesc, deliveryDesc, lettersDesc} {
		to <- desc
	}
}

func (b backlog) Collect(to chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	now := time.Now()
	if oldest, err := b.db.Backlog(ctx, now); err == nil {
		for desc, since := range map[*prometheus.Desc]time.Time{intakeDesc: oldest.Event, searchDesc: oldest.Search, deliveryDesc: oldest.FailingDelivery} {
			to <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, max(0, now.Sub(cmp.Or(since, now)).Seconds()))
		}
	}
	if events, deliveries, err := b.db.CountDeadLetters(ctx); err == nil {
		to <- prometheus.MustNewConstMetric(lettersDesc, prometheus.GaugeValue, float64(events), "event")
		to <- prometheus.MustNewConstMetric(lettersDesc, prometheus.GaugeValue, float64(deliveries), "delivery")
	}
}
