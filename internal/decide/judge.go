// Package decide makes every decision that lies between the evaluator and a driver.
//
// The evaluator says which rules an object breaks. This package alone knows
// which stage applies, what admission excuses, which Pod comes next, when two
// violations are the same, and what must be redacted. A [Judge] answers for a
// live cluster, and a [Preview] for a rendered one. Neither is told who is
// asking, and what they return holds no Secret's values.
package decide

import (
	"context"
	"slices"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/redact"
	"github.com/remit/remit/internal/render/rendered"
	"github.com/remit/remit/internal/workload"
)

// Options are what a verdict depends on beside the bundle and the object.
type Options struct {
	// Incomplete says where Inventory may lack objects.
	Incomplete rendered.Incomplete
	Inventory  *bundles.Inventory
	Cluster    string
	RuleBudget time.Duration
	// Namespaces, if set, returns a watched Namespace or nil.
	Namespaces func(name string) bundles.Object
	// HoldsSecrets says that Inventory holds Secrets.
	HoldsSecrets bool
	// FailOpen turns a rule's error into a warning.
	FailOpen bool
	// DenyingSince says when each rule that [SparesOlderNamespaces] began to deny in this cluster.
	DenyingSince map[string]time.Time
}

// Judge applies one bundle to one cluster. It is safe for concurrent use.
type Judge struct {
	Bundle         *bundles.Bundle
	options        Options
	rules          map[string]bundles.Rule
	needsNamespace bool
}

// New returns a judge. The inventory must have synced.
func New(bundle *bundles.Bundle, options Options) *Judge {
	j := &Judge{Bundle: bundle, options: options, rules: map[string]bundles.Rule{}}
	for _, rule := range bundle.Rules() {
		j.rules[rule.ID] = rule
		j.needsNamespace = j.needsNamespace || runs(rule) && rule.NeedsNamespaceObject()
	}
	return j
}

// Running returns the bundle's rules less those that are off everywhere in a live cluster.
func Running(bundle *bundles.Bundle) []bundles.Rule {
	return slices.DeleteFunc(bundle.Rules(), func(r bundles.Rule) bool { return !runs(r) })
}

func runs(r bundles.Rule) bool { return len(r.Admission.Kinds)+len(r.AuditKinds) > 0 }

// SparesOlderNamespaces lists the rules that deny in a cluster, except in namespaces that are older than that denial.
func SparesOlderNamespaces(bundle *bundles.Bundle, cluster string) (ids []string) {
	for _, rule := range bundle.Rules() {
		if rule.Admission.WarnInOlderNamespaces && bundle.MayDeny(rule.ID, cluster) {
			ids = append(ids, rule.ID)
		}
	}
	return ids
}

func (j *Judge) kinds() workload.Kinds { return workload.Kinds{Bundle: j.Bundle} }

// Policy names the release that the judge applies.
func (j *Judge) Policy() api.ActivePolicy {
	info := j.Bundle.Info()
	return api.ActivePolicy{Revision: info.Revision, Commit: info.Commit, Channel: info.Channel, Sequence: info.Sequence, KeyID: info.KeyID}
}

// ask is the one place that puts a question to the evaluator. Its answer has yet to pass through withholdSecrets.
func (j *Judge) ask(ctx context.Context, review bundles.Review) Verdict {
	review.Inventory, review.Cluster, review.RuleBudget = j.options.Inventory, j.options.Cluster, j.options.RuleBudget
	review.Object, review.OldObject = redact.WithoutCopy(review.Object), redact.WithoutCopy(review.OldObject)
	if len(j.options.Incomplete) > 0 {
		ref := subject(review).Ref()
		if ref.Kind == "Namespace" {
			ref.Namespace = ref.Name
		}
		review.InventoryIncomplete = j.options.Incomplete.Covers(ref.Namespace)
	}
	v := j.Bundle.Review(ctx, review)
	return Verdict{Findings: identify(review.Object, v.Findings), Exempted: identify(review.Object, v.Exempted), Unchecked: identify(review.Object, v.Unchecked)}
}

// withholdSecrets replaces the words of every rule that could have quoted a Secret. Masking the
// values would not do, since a rule can cut, encode or change the case of what it quotes.
func (j *Judge) withholdSecrets(object bundles.Object, v Verdict) {
	for _, findings := range [][]Finding{v.Findings, v.Exempted} {
		for i := range findings {
			f, rule := &findings[i], j.rules[findings[i].Rule]
			if rule.ID == "" || !j.readsSecrets(rule, object) {
				continue
			}
			outcome := "it does not meet"
			if f.Failed {
				outcome = "it could not be checked against"
			}
			f.Message, f.Fix = outcome+" \""+rule.Title+"\" (the rule reads Secret data, so its own words are withheld)", rule.Fix
			f.Patch = nil
			// The part of a path that is not in the object is the rule's own text too.
			_, depth := nested.Reach(map[string]any(object), f.Path)
			f.Path, f.Field = f.Path[:depth], bundles.FieldName(f.Path[:depth])
		}
	}
}

func (j *Judge) readsSecrets(rule bundles.Rule, object bundles.Object) bool {
	readsValues := func(secret ...string) bool {
		return slices.ContainsFunc(redact.Sections, func(section string) bool { return rule.Reads(append(secret, section, "*")...) })
	}
	readsStored := func(secret ...string) bool {
		return readsValues(secret...) || rule.Reads(append(secret, redact.LastApplied...)...)
	}
	own := redact.IsSecret(object) && (readsValues("input", "review", "object") || readsValues("input", "review", "oldObject"))
	return own || j.options.HoldsSecrets &&
		(readsStored("data", "inventory", "namespace", "*", "*", "Secret", "*") || readsStored("data", "inventory", "cluster", "*", "Secret", "*"))
}
