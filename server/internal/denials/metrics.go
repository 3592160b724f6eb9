package denials

import (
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
