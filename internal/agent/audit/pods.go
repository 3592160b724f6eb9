package audit

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/denial"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/workload"
)

// firstAttempt is how soon after a workload's creation its controller has tried to make a Pod.
const firstAttempt = time.Minute

// podMakers are the kinds that create Pods. A Deployment and a CronJob are found as their owners.
var podMakers = []schema.GroupKind{
	{Group: "apps", Kind: "ReplicaSet"}, {Group: "apps", Kind: "StatefulSet"}, {Group: "apps", Kind: "DaemonSet"},
	{Group: "batch", Kind: "Job"}, {Kind: "ReplicationController"},
}

var events = schema.GroupVersionResource{Version: "v1", Resource: "events"}

// podFailure is why a controller could not make a Pod, and since when.
type podFailure struct {
	maker   bundles.Object
	message string
	since   time.Time
}

// findRefusedPods reads why workloads lack Pods. A gate that judges only Pods lets the
// workload apply, so its reconciler never hears of the refusal.
func (a *Auditor) findRefusedPods(ctx context.Context, r *run) {
	var short []bundles.Object
	admitted := map[string]time.Time{} // By the uid of the Deployment.
	for _, kind := range podMakers {
		resource, served := r.directory.Catalog().Find(kind)
		if !served {
			continue
		}
		r.noteUnlessForbidden(resource.GroupResource(), a.Client.Each(ctx, resource.GroupVersionResource, func(maker bundles.Object) {
			if !a.skips(maker) && lacksPods(maker) && len(short) < maxResults {
				short = append(short, maker)
			}
			for _, owner := range workload.Items(maker, "metadata", "ownerReferences") {
				uid, created := owner.Text("uid"), timeAt(maker, "metadata", "creationTimestamp")
				if kind.Kind == "ReplicaSet" && count(maker, "status", "replicas") > 0 && created.After(admitted[uid]) {
					admitted[uid] = created
				}
			}
		}))
	}
	for _, maker := range short {
		failure, err := r.whyNoPods(ctx, maker)
		r.noteUnlessForbidden(events.GroupResource(), err)
		r.note(r.fileRefusedPods(ctx, failure, admitted))
	}
}

// noteUnlessForbidden leaves the audit complete where only a grant is missing, since no rule depends on it.
func (r *run) noteUnlessForbidden(resource schema.GroupResource, err error) {
	if err != nil && !apierrors.IsForbidden(err) {
		r.note(fmt.Errorf("read %s: %w", resource, err))
	}
}

// lacksPods reports whether a controller has made fewer Pods than it wants now.
func lacksPods(maker bundles.Object) bool {
	switch maker.Text("kind") {
	case "DaemonSet":
		return count(maker, "status", "currentNumberScheduled") < count(maker, "status", "desiredNumberScheduled")
	case "Job":
		settled := slices.ContainsFunc(workload.Items(maker, "status", "conditions"), func(c bundles.Object) bool { return c.Text("status") == "True" })
		return count(maker, "status", "active") == 0 && !settled
	}
	return count(maker, "status", "replicas") < count(maker, "spec", "replicas")
}

// whyNoPods reads the condition of a kind that has one, and otherwise the last Event about making a Pod.
func (r *run) whyNoPods(ctx context.Context, maker bundles.Object) (podFailure, error) {
	failure := podFailure{maker: maker}
	if kind := maker.Text("kind"); kind == "ReplicaSet" || kind == "ReplicationController" {
		for _, c := range workload.Items(maker, "status", "conditions") {
			if c.Text("type") == "ReplicaFailure" && c.Text("status") == "True" {
				failure.message, failure.since = c.Text("message"), timeAt(c, "lastTransitionTime")
			}
		}
		return failure, nil
	}
	all, err := r.directory.Select(ctx, events, maker.Text("metadata", "namespace"), "involvedObject.uid="+maker.Text("metadata", "uid"))
	all = slices.DeleteFunc(all, func(e bundles.Object) bool {
		return e.Text("reason") != "FailedCreate" && e.Text("reason") != "SuccessfulCreate"
	})
	if len(all) == 0 {
		return failure, err
	}
	last := slices.MaxFunc(all, func(a, b bundles.Object) int {
		// Within one second, a Pod that was made counts as the later.
		return cmp.Or(timeAt(a, "lastTimestamp").Compare(timeAt(b, "lastTimestamp")), cmp.Compare(a.Text("reason"), b.Text("reason")))
	})
	if last.Text("reason") == "FailedCreate" {
		failure.message, failure.since = last.Text("message"), timeAt(last, "firstTimestamp")
	}
	return failure, nil
}

func (r *run) fileRefusedPods(ctx context.Context, failure podFailure, admitted map[string]time.Time) error {
	if len(denial.Parse(failure.message, failure.maker.Ref()).Denials) == 0 {
		return nil
	}
	owners, err := workload.Owners(ctx, r.directory.Get, failure.maker)
	if err != nil {
		return err
	}
	top := workload.Top(failure.maker, owners)
	result, err := r.resultOf(ctx, top)
	if err != nil {
		return err
	}
	past := api.PodsAdmitted{Template: admitted[top.Text("metadata", "uid")]}
	past.Never = past.Template.IsZero() && failure.since.Sub(timeAt(top, "metadata", "creationTimestamp")) < firstAttempt
	for _, d := range denial.Parse(failure.message, top.Ref()).Denials {
		known := slices.ContainsFunc(result.Refused, func(had api.PodRefusal) bool { return had.DenialID == d.DenialID })
		for i, v := range d.Violations {
			// The webhook has reported its own refusal, which only needs to be kept open.
			if d.DeniedBy == api.DeniedByRemit {
				result.Undecided = union(result.Undecided, []string{v.Rule})
			}
			d.Violations[i].Path, d.Violations[i].Field = nil, "" // They lead into the Pod, and not into the workload.
		}
		if d.DeniedBy != api.DeniedByRemit && !known && len(result.Refused) < maxPerWorkload {
			result.Refused = append(result.Refused, api.PodRefusal{UnitDenial: d, Admitted: past})
		}
	}
	return nil
}

func count(o bundles.Object, path ...string) int64 {
	n, _ := workload.At(o, path...).(int64)
	return n
}

// timeAt gives the zero time for a field that is missing.
func timeAt(o bundles.Object, path ...string) time.Time {
	t, _ := time.Parse(time.RFC3339, o.Text(path...))
	return t
}
