package decide

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/manifests"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/workload"
)

// Preview foretells what a cluster would say, from the objects that it is to hold. It is safe for concurrent use.
type Preview struct {
	judge *Judge
	now   time.Time
	// namespaces are those whose Namespace is among the objects.
	namespaces       map[string]bool
	hasConftestRules bool
}

// NewPreview takes the cluster's objects as its inventory. Exemptions are those that hold at now.
func NewPreview(bundle *bundles.Bundle, cluster *rendered.Cluster, now time.Time) *Preview {
	p := &Preview{judge: New(bundle, Options{Inventory: bundles.NewInventory(), Cluster: cluster.Declared, Incomplete: cluster.Incomplete}), now: now, namespaces: map[string]bool{}}
	// The evaluator keeps its own copy of each object, so only the kinds that can be read go in.
	// Selectors need the labels of a Namespace even if no rule reads it.
	wanted, everything := map[string]bool{"Namespace": true}, false
	for _, rule := range p.judge.rules {
		kinds, open := rule.InventoryKinds()
		everything = everything || open
		p.hasConftestRules = p.hasConftestRules || rule.Conftest
		for _, kind := range kinds {
			wanted[kind.Kind] = true
		}
	}
	options := &p.judge.options
	for _, o := range slices.Concat(cluster.Context, cluster.Objects) {
		r := o.Request
		stored := o.Value != nil && (r == nil || r.SubResource == "" && r.Operation != "CONNECT" && r.Operation != "DELETE")
		if kind := o.Value.Text("kind"); stored && (everything || wanted[kind]) {
			options.Inventory.Put(manifests.AsAdmitted(o.Whole().Value))
			options.HoldsSecrets = options.HoldsSecrets || redact.IsSecret(o.Value)
			if kind == "Namespace" {
				p.namespaces[o.Value.Ref().Name] = true
			}
		}
	}
	return p
}

// Each calls judge for every item, on every core. The answers keep the items' order. The only error is that of ctx.
func Each[Item, Answer any](ctx context.Context, items []Item, judge func(Item) Answer) ([]Answer, error) {
	answers := make([]Answer, len(items))
	var next atomic.Int64
	var workers sync.WaitGroup
	for range min(runtime.GOMAXPROCS(0), len(items)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items) && ctx.Err() == nil; i = int(next.Add(1)) - 1 {
				answers[i] = judge(items[i])
			}
		})
	}
	workers.Wait()
	return answers, ctx.Err()
}

// Fixture judges a rule's test data at the check stage. Its Secrets are made up, so the rule keeps its words.
func Fixture(ctx context.Context, rule *bundles.Bundle, cluster *rendered.Cluster, budget time.Duration) (verdicts []Verdict) {
	j := NewPreview(rule, cluster, time.Time{}).judge
	j.options.RuleBudget = budget
	for _, o := range cluster.Objects {
		verdicts = append(verdicts, j.ask(ctx, asAdmitted(o.Review())))
	}
	return verdicts
}

// Create judges an object as a new one, together with the Pod that it would make. Nothing says how old
// its namespace is, so a rule that spares older namespaces counts only for the kinds that it names for a check.
// Unless strict, what only admission would refuse is a warning.
func (p *Preview) Create(ctx context.Context, o *rendered.Object, strict bool) Verdict {
	v := p.foresee(ctx, o.Review(), func(r bundles.Rule) bool { return !r.Admission.WarnInOlderNamespaces })
	// A Constraint that refuses the workload itself would say much the same of its Pod, in other words.
	refusing := map[string]bool{}
	for _, f := range v.Findings {
		if f.Denies() && !f.AdmissionOnly && p.judge.rules[f.Rule].Template != "" {
			refusing[f.Rule] = true
		}
	}
	v.drop(func(f Finding) bool { return f.InPod && refusing[f.Rule] })
	p.addFlaw(&v, nil, o)
	for _, findings := range [][]Finding{v.Findings, v.Unchecked} {
		for i, f := range findings {
			if f.AdmissionOnly && f.Denies() && !strict {
				findings[i].Enforcement = bundles.Warn
			}
		}
	}
	return v
}

// Stored judges an object that the cluster already holds, under a policy that is to replace the enforced
// one. A running Pod, if given, stands for a workload's next one, since it shows what is injected.
func (p *Preview) Stored(ctx context.Context, o *rendered.Object, running bundles.Object, enforced *bundles.Bundle) Verdict {
	v := p.at(ctx, o.Review(), bundles.StageCheck)
	v.add(p.at(ctx, o.Review(), bundles.StageAdmission).admissionOnly())
	p.addNextPod(ctx, &v, o.Review(), running)
	for i := range v.Findings {
		// Every namespace that exists is older than a denial that has yet to begin.
		f := &v.Findings[i]
		if p.judge.rules[f.Rule].Admission.WarnInOlderNamespaces && !enforced.MayDeny(f.Rule, p.judge.options.Cluster) {
			f.StopsPods = false
			if f.AdmissionOnly {
				f.Allowance = api.AllowedOlderNamespace
			}
		}
	}
	p.judge.withholdSecrets(subject(o.Review()), v)
	return v
}

// AtAnyStage gives all that an agent could report of an object: at admission, in an audit, or in its next Pod.
func (p *Preview) AtAnyStage(ctx context.Context, o *rendered.Object) Verdict {
	v := p.at(ctx, o.Review(), bundles.StageAdmission)
	v.add(p.at(ctx, o.Review(), bundles.StageAudit))
	p.addNextPod(ctx, &v, o.Review(), nil)
	p.judge.withholdSecrets(subject(o.Review()), v)
	return v
}

// Excuses reports whether admission lets an update keep a violation, given the one that the stored object had.
func (p *Preview) Excuses(old bundles.Object, had Finding, updated bundles.Object, f Finding) bool {
	findings := []Finding{f}
	p.judge.allowExisting(old, []Finding{had}, updated, findings)
	return old.Ref() == updated.Ref() && findings[0].Allowance != ""
}

// Concerns reports whether a rule can judge an object, or its next Pod, in a preview.
func Concerns(rule bundles.Rule, object bundles.Object) bool {
	ref := object.Ref()
	return rule.Judges(bundles.StageCheck, ref.Group(), ref.Kind) || rule.Judges(bundles.StageAdmission, ref.Group(), ref.Kind) ||
		rule.JudgesPodsOf(ref.Group(), ref.Kind)
}

func (p *Preview) at(ctx context.Context, review bundles.Review, stage bundles.Stage) Verdict {
	review.Stage, review.Now = stage, p.now
	return p.judge.ask(ctx, asAdmitted(review))
}

// foresee judges a write at the check stage, and adds what admission alone would find by the rules that count.
func (p *Preview) foresee(ctx context.Context, review bundles.Review, counts func(bundles.Rule) bool) Verdict {
	v, object := p.at(ctx, review, bundles.StageCheck), subject(review)
	p.addAsWritten(ctx, &v, review)
	ref := object.Ref()
	// Most rules judge the same kinds at both stages, and a second question would only repeat the first.
	askAgain, askAboutPod := false, false
	for _, rule := range p.judge.rules {
		// A Constraint that covers a workload's kind can still match only the Pod.
		covered := rule.Template == "" && review.Operation == "" && rule.Judges(bundles.StageCheck, ref.Group(), ref.Kind)
		if counts(rule) && !covered && Concerns(rule, object) {
			askAboutPod = true
			askAgain = askAgain || review.Operation != "" || !rule.CheckForetellsAdmission()
		}
	}
	if askAgain {
		v.add(p.at(ctx, review, bundles.StageAdmission).admissionOnly())
	}
	if askAboutPod {
		p.addNextPod(ctx, &v, review, nil)
		v.drop(func(f Finding) bool { return f.AdmissionOnly && !counts(p.judge.rules[f.Rule]) })
	}
	p.judge.withholdSecrets(object, v)
	return v
}

func (v Verdict) admissionOnly() Verdict {
	for _, list := range v.lists() {
		for i := range *list {
			(*list)[i].AdmissionOnly = true
		}
	}
	return v
}

func (v *Verdict) drop(test func(Finding) bool) {
	for _, list := range v.lists() {
		*list = slices.DeleteFunc(*list, test)
	}
}

// addNextPod adds what admission would say to the Pod that a workload makes next.
func (p *Preview) addNextPod(ctx context.Context, v *Verdict, review bundles.Review, running bundles.Object) {
	owner := review.Object
	pod, _, makesPods := p.judge.Bundle.PodTemplate(owner)
	if !makesPods || workload.Dormant(owner) {
		return
	}
	if running != nil {
		pod = running
	}
	next := bundles.Review{Object: pod, Owners: []bundles.Object{owner}}
	for _, path := range review.Unknown {
		if inPod, ok := p.judge.kinds().InPod(owner, path); ok {
			next.Unknown = append(next.Unknown, inPod)
		} else if slices.Equal(path, []string{"metadata", "namespace"}) {
			next.Unknown = append(next.Unknown, path)
		}
	}
	found := p.at(ctx, next, bundles.StageAdmission).admissionOnly()
	found.Findings = slices.DeleteFunc(found.Findings, func(f Finding) (inherited bool) {
		for i, had := range v.Findings {
			if p.judge.inherits(pod, f, owner, had) {
				inherited, v.Findings[i].StopsPods = true, f.Denies() && !p.judge.rules[f.Rule].Admission.AllowExisting
			}
		}
		return inherited
	})
	for n, list := range v.lists() {
		own := *list
		for _, f := range *found.lists()[n] {
			// A rule that is exempted or unchecked for the workload is not listed again for its Pod.
			if list != &v.Findings && slices.ContainsFunc(own, func(had Finding) bool { return had.Rule == f.Rule }) {
				continue
			}
			f.Object, f.InPod, f.StopsPods = owner.Ref(), true, f.Denies()
			f.Path = p.judge.kinds().Lift(pod, owner, f.Path)
			f.Field = bundles.FieldName(f.Path)
			for i, o := range f.Patch {
				if len(o.Path) > 0 {
					f.Patch[i].Path = p.judge.kinds().Lift(pod, owner, o.Path)
				}
			}
			*list = append(*list, f)
		}
	}
}
