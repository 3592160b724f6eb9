package decide

import (
	"context"
	"reflect"
	"slices"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/workload"
)

// exemptEarlierRevisions keeps a workload's exemption over what it made from an earlier template, as
// during a rollout. Such an object no longer matches its workload, so its ownerReference cannot be verified,
// and the exemption covers only the violations that the cluster already holds.
func (t *trial) exemptEarlierRevisions(ctx context.Context, v *Verdict) {
	allVerified := len(t.owners) == len(t.review.Owners)
	if allVerified || len(v.Findings) == 0 || len(t.Bundle.Settings().Exemptions) == 0 {
		return
	}
	claimed := t.review
	claimed.Owners = nil
	for _, owner := range t.owners {
		if !t.kinds().SharesContainer(subject(t.review), owner.Object) {
			break
		}
		claimed.Owners = append(claimed.Owners, owner.Object)
	}
	held := t.alreadyHeld(ctx)
	for _, lifted := range t.ask(ctx, claimed).Exempted {
		if i := slices.IndexFunc(v.Findings, lifted.Same); i >= 0 && held(v.Findings[i]) {
			v.Findings, v.Exempted = slices.Delete(v.Findings, i, i+1), append(v.Exempted, lifted)
		}
	}
}

// alreadyHeld returns a test for whether the stored object has a finding, or for a new object, its real owner.
func (t *trial) alreadyHeld(ctx context.Context) func(Finding) bool {
	if t.review.Stage == bundles.StageAudit {
		return func(Finding) bool { return true }
	}
	if t.review.Operation == "CREATE" {
		return t.inheritance(ctx)
	}
	old, updated := t.review.OldObject, t.review.Object
	sameOwners := reflect.DeepEqual(workload.Items(old, "metadata", "ownerReferences"), workload.Items(updated, "metadata", "ownerReferences"))
	if !sameOwners || t.kinds().TemplateChanged(old, updated) {
		return among(nil)
	}
	stored := t.review
	stored.Object = old
	return among(t.ask(ctx, stored).Findings)
}
