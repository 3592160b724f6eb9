package gate

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/doctor"
)

type metrics struct{ decisions, corrections *prometheus.CounterVec }

func (s *Service) newMetrics() metrics {
	s.Metrics.MustRegister(collector{s})
	with := promauto.With(s.Metrics)
	m := metrics{
		decisions: with.NewCounterVec(prometheus.CounterOpts{
			Name: "remit_gate_decisions_total", Help: "Changes that the gate judged, by the state of the status.",
		}, []string{"repository", "state"}),
		corrections: with.NewCounterVec(prometheus.CounterOpts{
			Name: "remit_gate_corrections_total", Help: "Statuses and tags that somebody else had set, and that the gate put right.",
		}, []string{"repository", "of"}),
	}
	// A counter that starts at its first event shows no increase for that event.
	for _, r := range s.repositories {
		m.corrections.WithLabelValues(r.place.Repo, "status")
		m.corrections.WithLabelValues(r.place.Repo, "tag")
	}
	return m
}

var (
	byRepository = []string{"repository"}
	sweptDesc    = prometheus.NewDesc("remit_gate_swept_timestamp_seconds", "When the last full sweep ended, or 0.", byRepository, nil)
	waitingDesc  = prometheus.NewDesc("remit_gate_jobs_waiting", "Jobs that are due or running.", byRepository, nil)
	failingDesc  = prometheus.NewDesc("remit_gate_jobs_failing", "Jobs whose last attempt failed.", byRepository, nil)
	heldDesc     = prometheus.NewDesc("remit_gate_tag_held", "1 while the signed tag cannot pass a change.", byRepository, nil)
	doctorDesc   = prometheus.NewDesc("remit_gate_doctor_checks", "The checks of remit doctor, by how they last came out.", []string{"repository", "state"}, nil)
	requestsDesc = prometheus.NewDesc("remit_gate_forge_requests_total", "This replica's requests to a forge's API.", []string{"forge", "result"}, nil)
)

// collector reads the gates' standing from the database, so that every replica gives the same.
type collector struct{ *Service }

func (collector) Describe(descs chan<- *prometheus.Desc) {
	for _, desc := range []*prometheus.Desc{sweptDesc, waitingDesc, failingDesc, heldDesc, doctorDesc, requestsDesc} {
		descs <- desc
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	standings, _ := c.Standings(ctx) // remit_database_up tells of a failure.
	named := map[string]bool{}
	for i, s := range standings {
		// Two forges can hold repositories of one name.
		label := s.Repository
		if named[label] {
			label = c.repositories[i].id
		}
		named[label] = true
		gauge := func(desc *prometheus.Desc, value int64) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, float64(value), label)
		}
		gauge(sweptDesc, max(s.Swept.Unix(), 0))
		gauge(waitingDesc, int64(s.Waiting))
		gauge(failingDesc, int64(len(s.Failing)))
		for _, state := range []doctor.State{doctor.OK, doctor.Missing, doctor.Unknown} {
			if len(s.Checks) > 0 {
				out <- prometheus.MustNewConstMetric(doctorDesc, prometheus.GaugeValue, float64(doctor.Count(s.Checks, state)), label, string(state))
			}
		}
		if s.Tag != "" {
			gauge(heldDesc, int64(min(len(s.HeldAt), 1)))
		}
	}
	counted, totals := map[*budget]bool{}, map[[2]string]int{}
	for _, r := range c.repositories {
		if counted[r.budget] {
			continue
		}
		counted[r.budget] = true
		r.budget.mu.Lock()
		for result, count := range r.budget.requests {
			totals[[2]string{r.place.URL, result}] += count
		}
		r.budget.mu.Unlock()
	}
	for labels, count := range totals {
		out <- prometheus.MustNewConstMetric(requestsDesc, prometheus.CounterValue, float64(count), labels[:]...)
	}
}
