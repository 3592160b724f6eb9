package agent

import (
	"context"
	"sync"
	"time"

	"github.com/remit/remit/internal/agent/audit"
	"github.com/remit/remit/internal/agent/units"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
)

// lead does the work that one replica does for all.
func (a *agent) lead(ctx context.Context) {
	a.Log.Info("leading: this replica audits and watches the reconcilers")
	a.leading.Store(true)
	a.changed.send()
	var work sync.WaitGroup
	if a.AuditInterval > 0 {
		work.Go(func() { a.auditRepeatedly(ctx) })
	}
	watcher := units.Watcher{
		Client: a.client, Directory: a.directory(time.Second), Emit: func(event api.UnitEvent) { a.unitChanged(ctx, event) },
		OnResult: func(err error) { a.problems.set("reconcilers", err) },
	}
	watcher.Run(ctx)
	work.Wait()
	a.leading.Store(false)
	a.problems.forget("reconcilers", "audit", "policy-reports")
	a.metrics.auditViolations.Reset()
}

func (a *agent) unitChanged(ctx context.Context, event api.UnitEvent) {
	if event.State == api.UnitHealthy {
		// Breaking the glass takes effect at once, and this replica may notice it only seconds later.
		ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
		defer cancel()
		event.GateOff = webhook.Off(ctx, a.client)
	}
	for _, d := range event.Denials {
		a.Log.Info("a reconciler was denied", "unit", event.Unit.String(), "id", d.DenialID, "object", d.Object.String(), "by", d.DeniedBy)
	}
	a.reporter.send(api.Event{Time: time.Now(), Policy: a.activePolicy(), Unit: &event})
}

func (a *agent) auditRepeatedly(ctx context.Context) {
	auditor := &audit.Auditor{Client: a.client, Directory: *a.directory(0), ExcludedNamespaces: a.ExcludedNamespaces}
	for {
		select {
		case <-a.activated: // The audit below covers it.
		default:
		}
		if j := a.judge(); j != nil {
			a.audit(ctx, auditor, j)
		}
		select {
		case <-ctx.Done():
			return
		case <-a.activated:
		case <-time.After(a.AuditInterval):
		}
	}
}

func (a *agent) audit(ctx context.Context, auditor *audit.Auditor, j *decide.Judge) {
	report := auditor.Run(ctx, j)
	if ctx.Err() != nil {
		return
	}
	a.problems.set("audit", report.Err)
	a.metrics.audited(report)
	for _, page := range report.Pages() {
		a.reporter.send(api.Event{Time: time.Now(), Policy: j.Policy(), Audit: page})
	}
	if err := auditor.Publish(ctx, report); ctx.Err() == nil {
		a.problems.set("policy-reports", err)
	}
	a.Log.Info("audit done", "objects", report.Summary.Objects, "with_findings", len(report.Results),
		"complete", report.Summary.Complete, "took", time.Since(report.Started).Round(time.Millisecond))
}
