package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/admission"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/agent/queue"
	"github.com/remit/remit/internal/agent/units"
	"github.com/remit/remit/internal/api"
)

const (
	// repeatAfter is for how long the same denial or warning is not reported again.
	repeatAfter     = 5 * time.Minute
	maxRemembered   = 10_000
	maxPending      = 4096
	maxPendingBytes = 32 << 20
	lookupTimeout   = 5 * time.Second
	lastFlush       = 3 * time.Second
)

// reporter takes events off the request path, completes them and queues them.
type reporter struct {
	agent        *agent
	sender       *queue.Sender // Nil without a server.
	directory    *units.Directory
	seen         *cache.LRUExpireCache
	pending      chan pendingEvent
	pendingBytes atomic.Int64
}

type pendingEvent struct {
	api.Event
	// marks says which unit applies the workload.
	marks bundles.Object
}

func (a *agent) newReporter() (*reporter, error) {
	r := &reporter{agent: a, directory: a.directory(time.Second), seen: cache.NewLRUExpireCache(maxRemembered), pending: make(chan pendingEvent, maxPending)}
	if a.ReportTo == nil {
		return r, nil
	}
	waiting, err := queue.Open(filepath.Join(a.DataDir, "queue"), queue.DefaultLimits)
	r.sender = &queue.Sender{
		Queue: waiting, Client: api.NewClient(a.ReportTo.URL, a.ReportTo.Token, a.ReportTo.HTTP),
		Cluster: cmp.Or(a.Cluster, "default"), Status: a.status, OnResult: func(err error) { a.problems.set("reports", err) },
	}
	return r, err
}

// admitted notes a denial or warning without blocking.
func (r *reporter) admitted(result admission.Result) {
	e := result.Event
	key := fmt.Sprint(e.DenialID, e.Denied, e.DryRun, e.Requester.Username, result.Policy.Revision)
	if _, repeat := r.seen.Get(key); repeat {
		return
	}
	event := api.Event{Time: time.Now(), Policy: result.Policy, Admission: e}
	size := textBytes(e)
	if r.pendingBytes.Add(size) <= maxPendingBytes {
		select {
		case r.pending <- pendingEvent{event, units.Marks(result.Workload)}:
			r.seen.Add(key, true, repeatAfter)
			return
		default:
		}
	}
	r.pendingBytes.Add(-size)
	if r.sender != nil {
		r.sender.Queue.CountDrop()
	}
}

// textBytes is the size of the part of an event that an object's author can make large.
func textBytes(e *api.AdmissionEvent) int64 {
	size := 0
	for _, v := range e.Violations {
		size += len(v.Message) + len(v.Fix) + 2*len(v.Field) // The path holds the field again.
	}
	return int64(size)
}

// run ends with ctx, once all that is pending is on disk and has had one chance to be sent.
func (r *reporter) run(ctx context.Context) {
	var sending sync.WaitGroup
	if r.sender != nil {
		sending.Go(func() { r.sender.Run(ctx) })
	}
	for ctx.Err() == nil {
		select {
		case p := <-r.pending:
			r.complete(context.WithoutCancel(ctx), p)
		case <-ctx.Done():
		}
	}
	sending.Wait()
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), lastFlush)
	defer cancel()
	for len(r.pending) > 0 {
		r.complete(ctx, <-r.pending)
	}
	if r.depth() > 0 {
		r.agent.problems.set("reports", r.sender.Flush(ctx))
	}
}

func (r *reporter) complete(ctx context.Context, p pendingEvent) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	e := p.Admission
	r.pendingBytes.Add(-textBytes(e))
	var rules []string
	for _, v := range e.Violations {
		rules = append(rules, v.Rule)
	}
	r.agent.Log.Info(decision(e), "id", e.DenialID, "object", e.Object.String(), "rules", slices.Compact(rules),
		"requester", e.Requester.Username, "dry_run", e.DryRun)
	if r.sender == nil {
		return
	}
	e.Requester.Class = r.directory.Classify(ctx, e.Requester.Username, p.marks)
	e.Unit, _ = r.directory.Of(ctx, p.marks) // The event stands without its unit, and the unit watcher says what is wrong.
	e.Marked = units.Marked(p.marks)
	// A unit that was read a moment ago may have been given a Secret since.
	if r.agent.directory(0).FedBySecrets(ctx, p.marks) {
		e.Violations = denial.Withhold(e.Violations)
	}
	r.send(p.Event)
}

func decision(e *api.AdmissionEvent) string {
	switch {
	case e == nil:
		return "allowed"
	case e.Denied:
		return "denied"
	}
	return "warned"
}

func (r *reporter) send(event api.Event) {
	if r.sender != nil {
		event.ID = rand.Text()
		r.agent.problems.set("queue", r.sender.Queue.Add(event))
	}
}

// wake sends the agent's status now.
func (r *reporter) wake() {
	if r.sender != nil {
		r.sender.Queue.Wake()
	}
}

func (r *reporter) depth() int {
	if r.sender == nil {
		return 0
	}
	return r.sender.Queue.Len()
}

func (r *reporter) dropped() uint64 {
	if r.sender == nil {
		return 0
	}
	return r.sender.Queue.Dropped()
}
