package judge

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/workload"
	"github.com/remit/remit/internal/api"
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
		t.allowFailures(outcome.Findings)
		t.allowExisting(ctx, outcome.Findings)
		t.allowInherited(ctx, outcome.Findings)
		err = t.allowOlderNamespaces(ctx, outcome.Findings)
	}
	// A denial that a failed lookup might have lifted is an outage, not a violation.
	for _, cause := range []error{lookupErr, err, ctx.Err()} {
		if cause != nil && outcome.Denied() {
			return Outcome{}, cause
		}
	}
	j.withholdSecrets(outcome)
	t.hideGeneratedName(outcome)
	return outcome, nil
}

// Denied reports whether any finding refuses the write.
func (o Outcome) Denied() bool { return slices.ContainsFunc(o.Findings, Finding.Denies) }

// allow lets pass each denying finding for which applies holds.
func allow(findings []Finding, why api.Allowance, applies func(bundles.Finding) bool) {
	for i, f := range findings {
		if f.Denies() && applies(f.Finding) {
			findings[i].Allowance = why
		}
	}
}

func (t *trial) allowFailures(findings []Finding) {
	allow(findings, api.AllowedFailOpen, func(f bundles.Finding) bool { return f.Failed && t.options.FailOpen })
}

// allowExisting lets an update keep the violations that the stored object has.
func (t *trial) allowExisting(ctx context.Context, findings []Finding) {
	old, updated := t.review.OldObject, t.review.Object
	if t.review.Operation != "UPDATE" || workload.TemplateChanged(old, updated) {
		return
	}
	before := t.review
	before.Object = old
	had := map[string]int{}
	for _, f := range t.Bundle.Review(ctx, before).Findings {
		had[workload.Identity(old, f)]++
	}
	// The Job controller takes a finalizer off every Pod that ends, and must be able to under any rule.
	releasing := removesFinalizers(old, updated)
	unchanged := reflect.DeepEqual(essence(old), essence(updated))
	allow(findings, api.AllowedExisting, func(f bundles.Finding) bool {
		if !t.rules[f.Rule].Admission.AllowExisting && !releasing {
			return false
		}
		if f.Failed { // Nobody knows what a failed rule would have found in a change.
			return unchanged || releasing
		}
		key := workload.Identity(updated, f)
		had[key]--
		return had[key] >= 0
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
	allow(findings, api.AllowedByOwner, func(f bundles.Finding) bool { return t.rules[f.Rule].Admission.AllowExisting && inherited(f) })
}

// inheritance returns a test for whether the object's real owner has a finding too.
func (t *trial) inheritance(ctx context.Context) func(bundles.Finding) bool {
	if len(t.review.Owners) == 0 {
		return func(bundles.Finding) bool { return false }
	}
	object, owner := t.review.Object, t.review.Owners[0]
	review := t.review
	review.Object, review.Ref, review.Owners = owner, owner.Ref(), t.review.Owners[1:]
	owners := t.Bundle.Review(ctx, review).Findings
	return func(f bundles.Finding) bool {
		return slices.ContainsFunc(owners, func(had bundles.Finding) bool { return SameViolation(object, f, owner, had) })
	}
}

// SameViolation compares a finding in an object with one in the workload that made it.
func SameViolation(object bundles.Object, f bundles.Finding, owner bundles.Object, had bundles.Finding) bool {
	if f.Rule != had.Rule || f.Failed != had.Failed {
		return false
	}
	sameWords := rename(f.Message, f.Object.Name, had.Object.Name) == had.Message || f.Message == had.Message
	here, there := podField(object, f.Path), podField(owner, had.Path)
	inContainer := len(here) >= 3 && here[0] == "spec" && strings.HasSuffix(strings.ToLower(here[1]), "containers")
	value, ownersValue := workload.At(object, f.Path...), workload.At(owner, had.Path...)
	// What is granted to a whole Pod, such as the host's network, is not handed on to containers that its owner never had.
	granted := len(here) == 0 || (here[0] == "spec" && !inContainer && value != nil)
	switch {
	case granted && workload.AddsContainers(object, owner):
		return false
	case len(here) == 0 || len(there) == 0:
		return sameWords
	case inContainer && len(here) >= 4 && len(there) >= 4 && here[3] == "resources" && slices.Equal(here[:4], there[:4]):
		// A Pod's requests and limits are filled in where its template's are not, so what is missing can differ.
		resources := func(o bundles.Object, path, field []string) any {
			return workload.At(o, path[:len(path)-len(field)+4]...)
		}
		related := slices.Equal(here[:min(len(here), len(there))], there[:min(len(here), len(there))])
		return related && workload.Retains(resources(object, f.Path, here), resources(owner, had.Path, there))
	}
	grew := sameWords && ownersValue != nil && workload.Retains(value, ownersValue)
	return slices.Equal(here, there) && (reflect.DeepEqual(value, ownersValue) || grew || sameWords && len(here) == 2 && here[0] == "metadata")
}

// podField gives a path as it is within the Pod, with list items by name.
func podField(object bundles.Object, path []string) []string {
	byName := workload.ByName(object, path)
	if rest, ok := workload.InPod(object, byName); ok {
		return rest
	}
	return byName
}

func (t *trial) allowOlderNamespaces(ctx context.Context, findings []Finding) error {
	spares := func(f Finding) bool { return f.Denies() && t.rules[f.Rule].Admission.WarnInOlderNamespaces }
	if t.review.Ref.Namespace == "" || !slices.ContainsFunc(findings, spares) {
		return nil
	}
	namespace, err := t.namespace(ctx)
	created, known := createdAt(namespace)
	allow(findings, api.AllowedOlderNamespace, func(f bundles.Finding) bool {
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
