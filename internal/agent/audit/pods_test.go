package audit

import (
	"context"
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/agent/units"
	"github.com/remit/remit/internal/api"
	"github.com/remit/remit/internal/kube"
)

func TestWhyAWorkloadLacksPods(t *testing.T) {
	const (
		created     = "2030-01-01T00:00:00Z"
		later       = "2030-01-02T00:00:00Z"
		podSecurity = `pods "api-1" is forbidden: violates PodSecurity "baseline:latest": host namespaces (hostPID=true)`
		gatekeeper  = `admission webhook "validation.gatekeeper.sh" denied the request: [repos] the image is not allowed`
		own         = "admission webhook \"policy.remit.internal\" denied the request: remit-0123456789ab: Pod shop/api-0 breaks rule host\n(end of remit-0123456789ab)"
	)
	event := func(reason, at, message string) bundles.Object {
		return bundles.Object{"reason": reason, "firstTimestamp": at, "lastTimestamp": at, "message": message}
	}
	condition := func(at, message string) []any {
		return []any{map[string]any{"type": "ReplicaFailure", "status": "True", "lastTransitionTime": at, "message": message}}
	}
	for _, tc := range []struct {
		name, kind string
		conditions []any
		events     []bundles.Object
		want       string
	}{
		{"Pod Security", "ReplicaSet", condition(created, podSecurity), nil, "pod-security baseline:latest never=true []"},
		{"Gatekeeper, long after its creation", "ReplicaSet", condition(later, gatekeeper), nil, "gatekeeper repos never=false []"},
		{"a quota is no gate", "ReplicaSet", condition(created, "exceeded quota"), nil, ""},
		{"an Event", "StatefulSet", nil, []bundles.Object{event("FailedCreate", created, podSecurity)}, "pod-security baseline:latest never=true []"},
		{"an Event that is over", "Job", nil, []bundles.Object{event("SuccessfulCreate", later, ""), event("FailedCreate", created, podSecurity)}, ""},
		{"Remit's own refusal is only kept open", "StatefulSet", nil, []bundles.Object{event("FailedCreate", created, own)}, "[host]"},
	} {
		maker := bundles.Object{
			"apiVersion": "apps/v1", "kind": tc.kind, "metadata": map[string]any{"name": "api", "namespace": "shop", "creationTimestamp": created},
			"spec": map[string]any{"replicas": int64(1)}, "status": map[string]any{"conditions": tc.conditions},
		}
		r := &run{results: map[bundles.ObjectRef]*api.AuditResult{}, fedBySecrets: map[bundles.ObjectRef]bool{}, directory: units.Directory{
			Catalog: func() kube.Catalog { return kube.Catalog{} },
			Select: func(context.Context, schema.GroupVersionResource, string, string) ([]bundles.Object, error) {
				return tc.events, nil
			},
		}}
		failure, err := r.whyNoPods(t.Context(), maker)
		if err == nil {
			err = r.fileRefusedPods(t.Context(), failure, map[string]time.Time{})
		}
		var got string
		for _, result := range r.results {
			for _, refusal := range result.Refused {
				got += fmt.Sprintf("%s %s never=%t ", refusal.DeniedBy, refusal.Violations[0].Rule, refusal.Admitted.Never)
			}
			got += fmt.Sprint(result.Undecided)
		}
		if got != tc.want || err != nil || !lacksPods(maker) {
			t.Errorf("%s: got %q and %v, want %q", tc.name, got, err, tc.want)
		}
	}
}
