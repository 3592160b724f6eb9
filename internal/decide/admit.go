package decide

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

// Admit judges a write. It takes the object, old object, operation,
// subresource, name and time from review. An error means that it could not decide.
func (j *Judge) Admit(ctx context.Context, get workload.Getter, review bundles.Review) (Outcome, error) {
	review.Stage = bundles.StageAdmission
	t, err := j.begin(ctx, get, review)
	if err != nil {
		return Outcome{}, err
	}
	outcome, lookupErr := t.run(ctx)
	if outcome.Denied() {
		allow(outcome.Findings, api.AllowedFailOpen, func(f Finding) bool { return f.Failed && j.options.FailOpen })
		if review.Operation == "UPDATE" {
			stored := t.review
			stored.Object = review.OldObject
			j.allowExisting(review.OldObject, j.ask(ctx, stored).Findings, review.Object, outcome.Findings)
		}
		t.allowInherited(ctx, outcome.Findings)
		err = t.allowOlderNamespaces(ctx, outcome.Findings)
	}
	for i, f := range outcome.Findings {
		if f.Enforcement != bundles.Deny { // A warning needs no excuse.
			outcome.Findings[i].Allowance = ""
		}
	}
	// A denial that a failed lookup might have lifted is an outage, not a violation.
	for _, cause := range []error{lookupErr, err, ctx.Err()} {
		if cause != nil && outcome.Denied() {
			return Outcome{}, cause
		}
	}
	j.withholdSecrets(outcome.Object, outcome.Verdict)
	t.hideGeneratedName(outcome)
	return outcome, nil
}

// allow gives the reason to each finding that has none yet, and for which applies holds.
func allow(findings []Finding, why api.Allowance, applies func(Finding) bool) {
	for i, f := range findings {
		if f.Allowance == "" && applies(f) {
			findings[i].Allowance = why
		}
	}
}

// allowExisting lets an update keep the violations that the stored object had.
func (j *Judge) allowExisting(old bundles.Object, had []Finding, updated bundles.Object, findings []Finding) {
	if j.kinds().TemplateChanged(old, updated) {
		return
	}
	// The Job controller takes a finalizer off every Pod that ends, and must be able to under any rule.
	releasing := removesFinalizers(old, updated)
	unchanged := reflect.DeepEqual(essence(old), essence(updated))
	existed := among(had)
	allow(findings, api.AllowedExisting, func(f Finding) bool {
		if !j.rules[f.Rule].Admission.AllowExisting && !releasing {
			return false
		}
		if f.Failed { // Nobody knows what a failed rule would have found in a change.
			return unchanged || releasing
		}
		return existed(f)
	})
}

// essence is an object without the metadata that the API server rewrites, and without the given keys of it.
func essence(object bundles.Object, without ...string) bundles.Object {
	metadata, _ := object["metadata"].(map[string]any)
	metadata = maps.Clone(metadata)
	for _, key := range append(without, "managedFields", "resourceVersion", "generation") {
		delete(metadata, key)
	}
	result := bundles.Object{}
	maps.Copy(result, object)
	result["metadata"] = metadata
	return result
}

func removesFinalizers(old, updated bundles.Object) bool {
	before, _ := workload.At(old, "metadata", "finalizers").([]any)
	after, _ := workload.At(updated, "metadata", "finalizers").([]any)
	added := slices.ContainsFunc(after, func(f any) bool {
		return !slices.ContainsFunc(before, func(b any) bool { return reflect.DeepEqual(b, f) })
	})
	return len(after) < len(before) && !added && reflect.DeepEqual(essence(old, "finalizers"), essence(updated, "finalizers"))
}

// FinishesDeletion reports whether an update only takes finalizers off an object that is being deleted. It needs no policy.
func FinishesDeletion(old, updated bundles.Object) bool {
	return updated != nil && old.Text("metadata", "deletionTimestamp") != "" && removesFinalizers(old, updated)
}

// allowInherited lets a controller go on making what its stored template says.
func (t *trial) allowInherited(ctx context.Context, findings []Finding) {
	if t.review.Operation != "CREATE" {
		return
	}
	inherited := t.inheritance(ctx)
	allow(findings, api.AllowedByOwner, func(f Finding) bool { return t.rules[f.Rule].Admission.AllowExisting && inherited(f) })
}

// inheritance returns a test for whether the object's real owner has a finding too.
func (t *trial) inheritance(ctx context.Context) func(Finding) bool {
	if len(t.review.Owners) == 0 {
		return func(Finding) bool { return false }
	}
	object, owner := t.review.Object, t.review.Owners[0]
	review := t.review
	review.Object, review.Ref, review.Owners = owner, owner.Ref(), t.review.Owners[1:]
	owners := t.ask(ctx, review).Findings
	return func(f Finding) bool {
		return slices.ContainsFunc(owners, func(had Finding) bool { return t.inherits(object, f, owner, had) })
	}
}

func (t *trial) allowOlderNamespaces(ctx context.Context, findings []Finding) error {
	spares := func(f Finding) bool { return f.Denies() && t.rules[f.Rule].Admission.WarnInOlderNamespaces }
	if t.review.Ref.Namespace == "" || !slices.ContainsFunc(findings, spares) {
		return nil
	}
	namespace, err := t.namespace(ctx)
	created, known := createdAt(namespace)
	allow(findings, api.AllowedOlderNamespace, func(f Finding) bool {
		return known && t.rules[f.Rule].Admission.WarnInOlderNamespaces && created.Before(t.options.DenyingSince[f.Rule])
	})
	return err
}

func createdAt(object bundles.Object) (time.Time, bool) {
	created, err := time.Parse(time.RFC3339, object.Text("metadata", "creationTimestamp"))
	return created, err == nil
}

// hideGeneratedName keeps the words the same across retries, each of which has a new random name.
func (t *trial) hideGeneratedName(outcome Outcome) {
	name, prefix := outcome.Object.Text("metadata", "name"), outcome.Object.Text("metadata", "generateName")
	const randomLength = 5
	if t.review.Operation != "CREATE" || len(name) <= randomLength || prefix == "" || !strings.HasPrefix(prefix, name[:len(name)-randomLength]) {
		return
	}
	for i := range outcome.Findings {
		f := &outcome.Findings[i]
		f.Object.Name, f.Message, f.Fix = prefix+"*", rename(f.Message, name, prefix+"*"), rename(f.Fix, name, prefix+"*")
	}
}
