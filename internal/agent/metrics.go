package agent

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/remit/remit/internal/agent/admission"
	"github.com/remit/remit/internal/agent/audit"
)

const metricPrefix = "remit_agent_"

type metrics struct {
	registry        *prometheus.Registry
	decisions       *prometheus.CounterVec
	violations      *prometheus.CounterVec
	latency         prometheus.Histogram
	auditViolations *prometheus.GaugeVec
	auditCompleted  prometheus.Gauge
}

func (a *agent) newMetrics() *metrics {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
		statusCollector{a, time.Now()})
	add := promauto.With(prometheus.WrapRegistererWithPrefix(metricPrefix, registry))
	m := &metrics{
		registry: registry,
		decisions: add.NewCounterVec(prometheus.CounterOpts{
			Name: "decisions_total", Help: "Admission reviews by outcome: allowed, warned, denied or error."}, []string{"decision"}),
		violations: add.NewCounterVec(prometheus.CounterOpts{
			Name: "violations_total", Help: "Violations at admission, by rule and by the review's outcome."}, []string{"rule", "decision"}),
		latency: add.NewHistogram(prometheus.HistogramOpts{
			Name: "admission_duration_seconds", Help: "Time to answer an admission review.", Buckets: prometheus.ExponentialBuckets(0.0005, 2, 14)}),
		auditViolations: add.NewGaugeVec(prometheus.GaugeOpts{
			Name: "audit_violations", Help: "Violations in the leader's last audit."}, []string{"rule"}),
		auditCompleted: add.NewGauge(prometheus.GaugeOpts{
			Name: "audit_completed_timestamp_seconds", Help: "When this replica last finished a complete audit."}),
	}
	for _, decision := range []string{"allowed", "warned", "denied", "error"} {
		m.decisions.WithLabelValues(decision)
	}
	return m
}

func (m *metrics) reviewed(result admission.Result) {
	m.latency.Observe(result.Took.Seconds())
	if result.Err != nil {
		m.decisions.WithLabelValues("error").Inc()
		return
	}
	m.decisions.WithLabelValues(decision(result.Event)).Inc()
	if result.Event != nil {
		for _, v := range result.Event.Violations {
			m.violations.WithLabelValues(v.Rule, decision(result.Event)).Inc()
		}
	}
}

func (m *metrics) audited(report audit.Report) {
	counts := map[string]float64{}
	for _, result := range report.Results {
		for _, v := range result.Violations {
			counts[v.Rule]++
		}
	}
	m.auditViolations.Reset()
	for _, rule := range report.Summary.Rules {
		m.auditViolations.WithLabelValues(rule).Set(counts[rule])
	}
	if report.Summary.Complete {
		m.auditCompleted.SetToCurrentTime()
	}
}

// statusCollector reads the agent's state at each scrape.
type statusCollector struct {
	agent   *agent
	started time.Time
}

// Describe says nothing, since the set of series varies.
func (statusCollector) Describe(chan<- *prometheus.Desc) {}

func (c statusCollector) Collect(out chan<- prometheus.Metric) {
	emit := func(name, help string, kind prometheus.ValueType, value float64, labels prometheus.Labels) {
		out <- prometheus.MustNewConstMetric(prometheus.NewDesc(metricPrefix+name, help, nil, labels), kind, value)
	}
	gauge := func(name, help string, value float64) { emit(name, help, prometheus.GaugeValue, value, nil) }
	is := map[bool]float64{true: 1}
	status := c.agent.status()
	if status.LastContact.IsZero() {
		status.LastContact = c.started
	}
	gauge("ready", "Whether a verified bundle is in force with its inventory.", is[status.Ready])
	gauge("leader", "Whether this replica audits and watches the reconcilers.", is[status.Leader])
	gauge("break_glass", "Whether somebody has switched the webhook off.", is[status.BreakGlass])
	gauge("bundle_age_seconds", "Time since the source last confirmed that the bundle is its newest, or else since the start.", time.Since(status.LastContact).Seconds())
	gauge("inventory_lag_seconds", "For how long changes to what the rules read may have gone unseen.", c.agent.inventory.Lag().Seconds())
	gauge("queue_depth", "Events that wait for the server.", float64(c.agent.reporter.depth()))
	emit("events_dropped_total", "Events that never reached the server.", prometheus.CounterValue, float64(status.Dropped), nil)
	if status.Policy.Revision != "" {
		emit("bundle_sequence", "The sequence of the bundle in force.", prometheus.GaugeValue, float64(status.Policy.Sequence),
			prometheus.Labels{"revision": status.Policy.Revision, "channel": status.Policy.Channel})
	}
	if serving := c.agent.serving.Load(); serving != nil {
		gauge("certificate_expiry_timestamp_seconds", "When the serving certificate expires.", float64(serving.Certificate.Leaf.NotAfter.Unix()))
	}
	for _, component := range c.agent.problems.components() {
		emit("problem", "A part of the agent that is failing. The log has the cause.", prometheus.GaugeValue, 1, prometheus.Labels{"component": component})
	}
}
