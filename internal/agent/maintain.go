package agent

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"sync/atomic"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/certs"
	"github.com/remit/remit/internal/agent/state"
	"github.com/remit/remit/internal/agent/webhook"
	"github.com/remit/remit/internal/decide"
	"github.com/remit/remit/internal/diag"
	"github.com/remit/remit/internal/inventory"
)

const (
	steadyPause  = 10 * time.Second
	failingPause = 2 * time.Second
	syncingPause = 200 * time.Millisecond
	// rediscover catches aggregated APIs, which no CRD announces.
	rediscover = 5 * time.Minute
	// discoveryLag is how long after a CRD's change the API server may still describe the old one.
	discoveryLag = 5 * time.Second
)

// maintainer holds what only the maintaining goroutine touches.
type maintainer struct {
	*agent
	watching   []schema.GroupVersionResource // What the judge in force reads.
	registered webhook.Config
	discovered time.Time
	crdChanged atomic.Pointer[time.Time]
}

// maintain keeps the catalog, the certificate, the judge and the webhook in line with the cluster and the policy.
func (a *agent) maintain(ctx context.Context) {
	m := &maintainer{agent: a, discovered: time.Now()}
	m.crdChanged.Store(&time.Time{})
	definitions := a.client.WatchDefinitions(ctx, func() {
		m.crdChanged.Store(new(time.Now()))
		a.changed.send()
	})
	for {
		a.problems.set("definitions", definitions.Err())
		pause := m.round(ctx)
		select {
		case <-ctx.Done():
			return
		case <-a.changed:
		case <-time.After(pause):
		}
	}
}

// round returns how long to wait for the next one.
func (m *maintainer) round(lifetime context.Context) time.Duration {
	ctx, cancel := context.WithTimeout(lifetime, apiTimeout)
	defer cancel()
	pause := steadyPause
	note := func(component string, err error) {
		if errors.Is(err, inventory.ErrSyncing) {
			pause, err = min(pause, syncingPause), nil
		} else if err != nil {
			pause = min(pause, failingPause)
		}
		if lifetime.Err() == nil {
			m.problems.set(component, err)
		}
	}
	if unsettled := m.discovered.Sub(*m.crdChanged.Load()) < discoveryLag; unsettled || time.Since(m.discovered) > rediscover || len(m.catalog.Load().Unavailable) > 0 {
		began := time.Now()
		err := m.discover(ctx)
		if note("discovery", err); err == nil {
			m.discovered = began
		}
		if unsettled {
			pause = time.Second
		}
	}
	note("source", m.policy.Status().Err)
	before := m.inForce.Load()
	note("policy", m.activate(lifetime, ctx))
	j := m.inForce.Load()
	if !m.Observe {
		note("certificate", m.renewCertificate(ctx))
		note("webhook", m.register(ctx, j))
	}
	note("state", m.keepState(ctx))
	becameReady := j != nil && (m.Observe || m.registered.CABundle != nil) && !m.ready.Swap(true)
	if j != nil && (before == nil || before.Bundle != j.Bundle) {
		m.announce(j)
	}
	if becameReady {
		m.Log.Info("ready", "listen", m.Listen, "observe", m.Observe)
		m.reporter.wake()
	}
	return pause
}

// keepState rewrites the state Secret if it was deleted, and records the bundle's age in it.
func (a *agent) keepState(ctx context.Context) error {
	policy := a.activePolicy()
	latest := state.Confirmation{Channel: policy.Channel, Sequence: policy.Sequence, Time: a.lastCurrent()}
	restored, err := a.state.Keep(ctx, latest, a.policy.Status().Err != nil)
	if restored {
		a.Log.Warn("the state Secret had lost what this agent saved, and was written again", "secret", a.Namespace+"/"+state.SecretName)
	}
	return err
}

func (a *agent) discover(ctx context.Context) error {
	catalog, err := a.client.Discover(ctx)
	if err == nil {
		a.catalog.Store(&catalog)
	}
	return err
}

func (a *agent) renewCertificate(ctx context.Context) error {
	var serving certs.Serving
	var err error
	if a.CertDir != "" {
		serving, err = certs.FromDir(a.CertDir, a.address.Host, time.Now())
	} else {
		serving, err = certs.Shared(ctx, a.client, a.address.Host, time.Now())
	}
	if err == nil {
		a.serving.Store(&serving)
	}
	return err
}

// activate puts the source's bundle in force once its inventory has synced. Watches run for lifetime.
func (m *maintainer) activate(lifetime, ctx context.Context) error {
	bundle := m.policy.Active()
	if bundle == nil {
		m.inForce.Store(nil)
		return nil
	}
	info, rules := bundle.Info(), decide.Running(bundle)
	if info.Sequence < m.Source.MinSequence {
		return fmt.Errorf("%w: the bundle has sequence %d, and --min-sequence is %d", bundles.ErrOlder, info.Sequence, m.Source.MinSequence)
	}
	current := m.inForce.Load()
	needed, err := inventory.Needs(rules, m.InventoryKinds, *m.catalog.Load())
	if err == nil {
		m.inventory.Retain(slices.Concat(m.watching, needed))
		err = m.inventory.Sync(lifetime, needed)
	}
	switch {
	case err != nil && (current == nil || current.Bundle != bundle):
		return fmt.Errorf("revision %s is not in force: %w", info.Revision, err)
	case err != nil:
		return fmt.Errorf("the inventory may be stale: %w", err)
	case current != nil && current.Bundle == bundle && slices.Equal(needed, m.watching):
		return nil
	}
	since, err := m.denyingSince(ctx, bundle)
	if err != nil {
		return fmt.Errorf("revision %s is not in force: %w", info.Revision, err)
	}
	m.inForce.Store(decide.New(bundle, decide.Options{
		Inventory: m.inventory.Inventory, Namespaces: m.inventory.Namespaces(),
		Cluster: m.Cluster, RuleBudget: m.RuleBudget, FailOpen: m.FailOpen, DenyingSince: since,
		HoldsSecrets: slices.ContainsFunc(needed, func(r schema.GroupVersionResource) bool { return r.Resource == "secrets" }),
	}))
	m.watching = needed // The next round stops the rest, when no request is using it any more.
	return nil
}

// denyingSince dates the rules that spare older namespaces, and waits for the second at which a new one starts.
func (m *maintainer) denyingSince(ctx context.Context, bundle *bundles.Bundle) (map[string]time.Time, error) {
	if m.Observe {
		return nil, nil
	}
	since, err := m.state.DenyingSince(ctx, decide.SparesOlderNamespaces(bundle, m.Cluster), time.Now())
	for _, start := range since {
		time.Sleep(min(time.Until(start), time.Second))
	}
	return since, err
}

// register writes what has changed here. Only the leader also undoes changes
// made elsewhere, so replicas that disagree for a moment do not fight.
func (m *maintainer) register(ctx context.Context, j *decide.Judge) error {
	if j == nil {
		return nil
	}
	var matches []bundles.Admission
	for _, rule := range decide.Running(j.Bundle) {
		matches = append(matches, rule.Admission)
	}
	config := webhook.Config{
		Address: m.address, CABundle: m.serving.Load().CABundle, Rules: webhook.Rules(matches, *m.catalog.Load()),
		ExcludedNamespaces: m.ExcludedNamespaces, FailOpen: m.FailOpen,
	}
	broken, err := webhook.Register(ctx, m.client, config, m.leading.Load() || !reflect.DeepEqual(config, m.registered))
	if err != nil {
		return err
	}
	m.registered = config
	if m.glassBroken.Swap(broken) != broken {
		m.Log.Warn("the break-glass annotation has changed", "enforcing", !broken, "annotation", webhook.BreakGlass)
		m.reporter.wake()
	}
	return nil
}

func (m *maintainer) announce(j *decide.Judge) {
	policy := j.Policy()
	m.Log.Info("policy in force", "revision", policy.Revision, "sequence", policy.Sequence, "commit", policy.Commit, "rules", len(decide.Running(j.Bundle)))
	var named []string
	for _, cluster := range j.Bundle.Settings().Clusters {
		named = append(named, cluster.Name)
	}
	if len(named) > 0 && !slices.Contains(named, m.Cluster) {
		m.Log.Warn("remit.yaml does not list this cluster, so no override or exemption for named clusters applies",
			"cluster", m.Cluster, "hint", "--cluster: "+diag.Choices(m.Cluster, named))
	}
	m.activated.send()
	m.reporter.wake()
}
