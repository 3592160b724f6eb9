package decide

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/report"
	"github.com/remit/remit/internal/workload"
)

// Outcome is the verdict on one object of a live cluster.
type Outcome struct {
	Verdict
	Object bundles.Object
	// Workload is the object's top-most live owner, or else the object.
	Workload bundles.Object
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
			v.Path = workload.Kinds{}.Lift(o.Object, o.Workload, f.Path)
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

// trial is the judging of one live object.
type trial struct {
	*Judge
	get    workload.Getter
	review bundles.Review
	owners []workload.Owner
}

func (j *Judge) begin(ctx context.Context, get workload.Getter, review bundles.Review) (*trial, error) {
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
	namespace, err := t.get(ctx, schema.GroupVersionResource{Version: "v1", Resource: "namespaces"}, "", name)
	if err != nil {
		return nil, fmt.Errorf("look up namespace %s: %w", name, err)
	}
	return namespace, nil
}

// run evaluates the object and, if it has findings, again under its real owners' exemptions.
func (t *trial) run(ctx context.Context) (Outcome, error) {
	outcome := Outcome{Verdict: t.ask(ctx, t.review), Object: subject(t.review)}
	var err error
	if len(outcome.Findings)+len(outcome.Exempted) > 0 {
		t.owners, err = workload.Owners(ctx, t.get, outcome.Object)
		for _, owner := range t.owners {
			if owner.Real {
				t.review.Owners = append(t.review.Owners, owner.Object)
			}
		}
	}
	if len(t.review.Owners) > 0 && len(outcome.Findings) > 0 && len(t.Bundle.Settings().Exemptions) > 0 {
		outcome.Verdict = t.ask(ctx, t.review)
	}
	t.exemptEarlierRevisions(ctx, &outcome.Verdict)
	outcome.Workload = workload.Top(outcome.Object, t.owners)
	return outcome, err
}

// subject is the object under review, which for a DELETE is the old one.
func subject(review bundles.Review) bundles.Object {
	if review.Object == nil {
		return review.OldObject
	}
	return review.Object
}
