// Package agent enforces the cluster bundle in one cluster.
//
// [Run] follows a policy source, answers admission reviews, audits what is
// stored, watches Flux and Argo CD, and reports all of it to the server. A
// bundle takes effect only once everything that its rules read has synced, and
// until then the one before stays in force. The sub-packages each do one of
// these jobs; this one wires them together.
package agent

import (
	"cmp"
	"context"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	"k8s.io/klog/v2"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/certs"
	"github.com/remit/remit/internal/agent/state"
	"github.com/remit/remit/internal/agent/units"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/inventory"
	"github.com/remit/remit/internal/kube"
	"github.com/remit/remit/internal/source"
)

// Options configure an agent. Their names follow the flags of remit agent.
type Options struct {
	Source *source.Source
	// ReportTo is nil for an agent that has no server to tell.
	ReportTo *source.Connection
	Cluster  string
	DataDir  string

	Kubeconfig string
	Namespace  string

	Listen        string
	MetricsListen string
	WebhookURL    string
	CertDir       string
	// ClientCAs, if set, must vouch for whoever sends a review.
	ClientCAs *x509.CertPool

	Observe            bool
	FailOpen           bool
	ExcludedNamespaces []string
	InventoryKinds     []string
	RuleBudget         time.Duration
	// AuditInterval is zero for no audit.
	AuditInterval time.Duration

	ArgoNamespace string
	Reconcilers   []string

	Version string
	Log     *slog.Logger
}

// apiTimeout bounds one round of talking to the API server.
const apiTimeout = 30 * time.Second

type agent struct {
	Options
	instance  string
	address   webhook.Address
	client    *kube.Client
	policy    policySource
	state     *state.Store
	inventory *inventory.Cache
	problems  *problems
	metrics   *metrics
	reporter  *reporter
	drain     drain

	// changed wakes the loop that keeps the fields below up to date, and activated the audit.
	changed, activated signal

	inForce     atomic.Pointer[decide.Judge]
	catalog     atomic.Pointer[kube.Catalog]
	serving     atomic.Pointer[certs.Serving]
	ready       atomic.Bool
	leading     atomic.Bool
	glassBroken atomic.Bool
	current     atomic.Pointer[time.Time]
}

// signal wakes one goroutine. Signals that it has not taken yet merge.
type signal chan struct{}

func (s signal) send() {
	select {
	case s <- struct{}{}:
	default:
	}
}

// Run runs an agent until ctx ends. It fails only at the start: later faults
// are logged and reported, and it goes on with what it has.
func Run(ctx context.Context, options Options) error {
	klog.SetLogger(logr.Discard()) // What client-go would log comes back as errors, with hints.
	a, err := newAgent(options)
	if err != nil {
		return err
	}
	listeners, err := a.listen()
	if err != nil {
		return err
	}
	defer closeAll(listeners)
	if err := a.prepare(ctx); err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	// These outlive the listeners, so that the last reviews are judged by what is current, and their denials reach the queue.
	serving, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	group.Go(func() error {
		defer stopServing()
		return a.serve(ctx, listeners)
	})
	group.Go(func() error { a.reporter.run(serving); return nil })
	group.Go(func() error { a.policy.Run(serving); return nil })
	group.Go(func() error { a.maintain(serving); return nil })
	group.Go(func() error {
		return a.client.Lead(ctx, "remit-agent", a.instance, a.lead, func(err error) { a.problems.set("leader", err) })
	})
	err = group.Wait()
	if a.WebhookURL != "" && !a.FailOpen && a.ready.Load() {
		a.Log.Warn("the webhook stays registered, and refuses matching writes while no agent answers",
			"hint", "to remove it: kubectl delete validatingwebhookconfiguration "+webhook.ConfigurationName)
	}
	return err
}

func newAgent(options Options) (*agent, error) {
	a := &agent{Options: options, changed: make(signal, 1), activated: make(signal, 1), problems: newProblems(options.Log)}
	a.ExcludedNamespaces = slices.Compact(slices.Sorted(slices.Values(append([]string{a.Namespace}, a.ExcludedNamespaces...))))
	a.ExcludedNamespaces = slices.DeleteFunc(a.ExcludedNamespaces, func(name string) bool { return name == "" })
	host, _ := os.Hostname()
	a.instance, a.address = cmp.Or(host, "agent"), webhook.InCluster(a.Namespace)
	var err error
	if a.WebhookURL != "" {
		if a.address, err = webhook.ParseURL(a.WebhookURL); err != nil {
			return nil, err
		}
	}
	if _, port, err := net.SplitHostPort(a.Listen); err == nil && a.Kubeconfig != "" {
		a.instance += ":" + port // Outside a cluster, replicas can share a host.
	}
	if a.client, err = kube.Connect(a.Kubeconfig, a.Namespace); err != nil {
		return nil, err
	}
	a.inventory = inventory.NewCache(a.client, a.changed.send)
	a.state = &state.Store{
		Secrets: a.client, Disk: bundles.DirState(filepath.Join(a.DataDir, "bundle")),
		OnTooLarge: func(err error) { a.Log.Warn(err.Error()) },
	}
	if a.policy, err = a.newPolicySource(); err != nil {
		return nil, err
	}
	if a.reporter, err = a.newReporter(); err != nil {
		return nil, diag.WithHint(err, "--data must name a folder that the agent can write to")
	}
	a.metrics = a.newMetrics()
	return a, nil
}

// prepare does what the agent cannot usefully start without.
func (a *agent) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, apiTimeout)
	defer cancel()
	if err := a.discover(ctx); err != nil {
		return diag.WithHint(err, "check that the API server is up, and that the credentials are valid")
	}
	if err := a.client.EnsureNamespace(ctx); err != nil {
		return err
	}
	if !a.Observe {
		return a.renewCertificate(ctx)
	}
	if webhook.Registered(ctx, a.client) {
		a.Log.Warn("--observe answers no reviews, but the cluster still has Remit's webhook",
			"hint", "unless another agent serves it: kubectl delete validatingwebhookconfiguration "+webhook.ConfigurationName)
	}
	return nil
}

// judge returns what is in force, or nil. A bundle whose key is no longer trusted is not.
func (a *agent) judge() *decide.Judge {
	if a.policy.Active() == nil {
		return nil
	}
	return a.inForce.Load()
}

func (a *agent) activePolicy() api.ActivePolicy {
	if j := a.judge(); j != nil {
		return j.Policy()
	}
	return api.ActivePolicy{}
}

func (a *agent) status() api.AgentStatus {
	return api.AgentStatus{
		Instance: a.instance, Version: a.Version, Ready: a.notReady() == nil, Leader: a.leading.Load(),
		Observe: a.Observe, BreakGlass: a.glassBroken.Load(), Policy: a.activePolicy(),
		LastContact: a.lastCurrent(), Error: a.problems.summary(), Dropped: a.reporter.dropped(),
	}
}

// lastCurrent is when the bundle in force was last known to be the newest. That stands still while a newer one waits.
// Until the source has answered, it is what an earlier run recorded, so that a restart does not make an old bundle look fresh.
func (a *agent) lastCurrent() time.Time {
	j := a.judge()
	if contact := a.policy.Status().LastContact; j != nil && j.Bundle == a.policy.Active() && !contact.IsZero() {
		a.current.Store(&contact)
	}
	if current := a.current.Load(); current != nil {
		return *current
	}
	earlier, policy := a.state.Confirmed(), a.activePolicy()
	if j != nil && (earlier.Channel != policy.Channel || earlier.Sequence > policy.Sequence) {
		return time.Time{} // It speaks of a bundle that this replica lacks.
	}
	return earlier.Time
}

func (a *agent) notReady() error {
	if a.judge() != nil && a.ready.Load() {
		return nil
	}
	return fmt.Errorf("not ready: %s", cmp.Or(a.problems.summary(), "waiting for a verified bundle and its inventory"))
}

func (a *agent) directory(maxAge time.Duration) *units.Directory {
	return &units.Directory{
		Get: a.client.Recent(maxAge).Get, Select: a.client.Select, Catalog: func() kube.Catalog { return *a.catalog.Load() },
		ArgoNamespace: a.ArgoNamespace, Reconcilers: a.Reconcilers,
	}
}
