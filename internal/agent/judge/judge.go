// Package judge applies one bundle to a live cluster.
//
// The evaluator says which rules an object breaks. [Judge.Admit] decides what
// follows for a write, so that a new rule neither freezes nor takes down what
// already runs, and [Judge.Audit] for a stored object. Neither is told who is
// asking, and what they return holds no Secret's data.
package judge

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/kube"
	"github.com/remit/remit/internal/agent/workload"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
)

// Options are what a verdict depends on beside the bundle and the object.
type Options struct {
	Inventory  *bundles.Inventory
	Cluster    string
	RuleBudget time.Duration
	// Namespaces, if set, returns a watched Namespace or nil.
	Namespaces func(name string) bundles.Object
	// WatchesSecrets says that Inventory holds Secrets.
	WatchesSecrets bool
	// FailOpen turns a rule's error into a warning.
	FailOpen bool
	// DenyingSince says when each rule that spares older namespaces began to deny in this cluster.
	DenyingSince map[string]time.Time
}

// Judge is safe for concurrent use.
type Judge struct {
	Bundle         *bundles.Bundle
	options        Options
	rules          map[string]bundles.Rule
	needsNamespace bool
}

// New returns a judge. The inventory must have synced.
func New(bundle *bundles.Bundle, options Options) *Judge {
	j := &Judge{Bundle: bundle, options: options, rules: map[string]bundles.Rule{}}
	for _, rule := range Running(bundle) {
		j.rules[rule.ID] = rule
		j.needsNamespace = j.needsNamespace || rule.NeedsNamespaceObject()
	}
	return j
}

// Running returns the bundle's rules less those that are off everywhere.
func Running(bundle *bundles.Bundle) []bundles.Rule {
	return slices.DeleteFunc(slices.Clone(bundle.Rules()), func(r bundles.Rule) bool {
		return len(r.Admission.Kinds)+len(r.AuditKinds) == 0
	})
}

// Policy names the release that the judge applies.
func (j *Judge) Policy() api.ActivePolicy {
	info := j.Bundle.Info()
	return api.ActivePolicy{Revision: info.Revision, Commit: info.Commit, Channel: info.Channel, Sequence: info.Sequence, KeyID: info.KeyID}
}

// Finding is a violation and, if a denying rule lets it pass, the reason.
type Finding struct {
	bundles.Finding
	Allowance api.Allowance
}

// Denies reports whether the finding refuses the write.
func (f Finding) Denies() bool { return f.Enforcement == bundles.Deny && f.Allowance == "" }

// Outcome is what was found in one object.
type Outcome struct {
	Object bundles.Object
	// Workload is the object's top-most live owner, or else the object.
	Workload bundles.Object
	Findings []Finding
	Exempted []string // Rule ids.
}

const (
	maxViolations = 50
	maxTextBytes  = 2000
)

// Violations gives some of the outcome's findings as they are reported: located in the workload, and bounded.
func (o Outcome) Violations(findings []Finding) []api.Violation {
	var violations []api.Violation
	for _, f := range findings[:min(len(findings), maxViolations)] {
		v := api.Violation{
			Rule: f.Rule, Enforcement: f.Enforcement, Allowance: f.Allowance, Failed: f.Failed, Path: f.Path,
			Message: report.Clip(f.Message, maxTextBytes), Fix: report.Clip(f.Fix, maxTextBytes),
		}
		if o.Workload.Ref() != o.Object.Ref() {
			v.Path = workload.Lift(o.Object, o.Workload, f.Path)
			v.Message = rename(v.Message, f.Object.Name, o.Workload.Text("metadata", "name"))
		}
		v.Field = bundles.FieldName(v.Path)
		violations = append(violations, v)
	}
	return violations
}

func rename(text, from, to string) string {
	if from == "" {
		return text
	}
	return strings.ReplaceAll(text, from, to)
}

// trial is the judging of one object.
type trial struct {
	*Judge
	get    workload.Getter
	review bundles.Review
	owners []workload.Owner
}

func (j *Judge) begin(ctx context.Context, get workload.Getter, review bundles.Review) (*trial, error) {
	review.Inventory, review.Cluster, review.RuleBudget = j.options.Inventory, j.options.Cluster, j.options.RuleBudget
	review.Object, review.OldObject = withoutSecretCopy(review.Object), withoutSecretCopy(review.OldObject)
	t := &trial{Judge: j, get: get, review: review}
	if !j.needsNamespace || review.Ref.Namespace == "" {
		return t, nil
	}
	var err error
	t.review.NamespaceObject, err = t.namespace(ctx)
	return t, err
}

// namespace asks the API server when the inventory has yet to hear of a new Namespace.
func (t *trial) namespace(ctx context.Context) (bundles.Object, error) {
	name := t.review.Ref.Namespace
	if t.options.Namespaces != nil {
		if known := t.options.Namespaces(name); known != nil {
			return known, nil
		}
	}
	namespace, err := t.get(ctx, kube.Namespaces, "", name)
	if err != nil {
		return nil, fmt.Errorf("look up namespace %s: %w", name, err)
	}
	return namespace, nil
}

// run evaluates the object and, if it has findings, again under its real owners' exemptions.
func (t *trial) run(ctx context.Context) (Outcome, error) {
	outcome := Outcome{Object: t.review.Object}
	if outcome.Object == nil {
		outcome.Object = t.review.OldObject
	}
	verdict := t.Bundle.Review(ctx, t.review)
	var err error
	if len(verdict.Findings)+len(verdict.Exempted) > 0 {
		t.owners, err = workload.Owners(ctx, t.get, outcome.Object)
		for _, owner := range t.owners {
			if owner.Real {
				t.review.Owners = append(t.review.Owners, owner.Object)
			}
		}
	}
	if len(t.review.Owners) > 0 && len(verdict.Findings) > 0 && len(t.Bundle.Settings().Exemptions) > 0 {
		verdict = t.Bundle.Review(ctx, t.review)
	}
	outcome.Workload = workload.Top(outcome.Object, t.owners)
	for _, f := range verdict.Findings {
		outcome.Findings = append(outcome.Findings, Finding{Finding: f})
	}
	for _, f := range verdict.Exempted {
		outcome.Exempted = append(outcome.Exempted, f.Rule)
	}
	return outcome, err
}

const lastApplied = "kubectl.kubernetes.io/last-applied-configuration"

// withoutSecretCopy removes the annotation in which kubectl repeats a Secret's data.
func withoutSecretCopy(o bundles.Object) bundles.Object {
	if o.Text("kind") != "Secret" || o.Text("metadata", "annotations", lastApplied) == "" {
		return o
	}
	metadata, _ := o["metadata"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	o, metadata, annotations = maps.Clone(o), maps.Clone(metadata), maps.Clone(annotations)
	delete(annotations, lastApplied)
	o["metadata"], metadata["annotations"] = metadata, annotations
	return o
}

// withholdSecrets replaces the words of every rule that could have quoted a Secret's data.
func (j *Judge) withholdSecrets(outcome Outcome) {
	for i := range outcome.Findings {
		f := &outcome.Findings[i]
		rule := j.rules[f.Rule]
		kinds, open := rule.InventoryKinds()
		stored := open && j.options.WatchesSecrets || slices.ContainsFunc(kinds, func(k bundles.ObjectRef) bool { return k.Kind == "Secret" })
		own := outcome.Object.Text("kind") == "Secret" &&
			(rule.Reads("input", "review", "object", "data") || rule.Reads("input", "review", "oldObject", "data"))
		if stored || own {
			f.Message, f.Fix = "it does not meet \""+rule.Title+"\" (the rule reads Secret data, so its own words are withheld)", rule.Fix
		}
	}
}
