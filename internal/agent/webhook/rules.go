package webhook

import (
	"cmp"
	"maps"
	"slices"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/kube"
)

// Rules returns the requests that the given rules can judge, in a stable order.
func Rules(rules []bundles.Admission, catalog kube.Catalog) []admissionv1.RuleWithOperations {
	operations := map[schema.GroupResource][]string{}
	for _, rule := range rules {
		for _, kind := range rule.Kinds {
			for _, endpoint := range endpoints(kube.ParseKind(kind), catalog) {
				operations[endpoint] = append(operations[endpoint], rule.Operations...)
			}
		}
	}
	byName := func(a, b schema.GroupResource) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	}
	var result []admissionv1.RuleWithOperations
	for _, endpoint := range slices.SortedFunc(maps.Keys(operations), byName) {
		wanted := operationTypes(operations[endpoint])
		same := slices.IndexFunc(result, func(r admissionv1.RuleWithOperations) bool {
			return r.APIGroups[0] == endpoint.Group && slices.Equal(r.Operations, wanted)
		})
		if same >= 0 {
			result[same].Resources = append(result[same].Resources, endpoint.Resource)
			continue
		}
		result = append(result, admissionv1.RuleWithOperations{Operations: wanted, Rule: admissionv1.Rule{
			APIGroups: []string{endpoint.Group}, APIVersions: []string{"*"}, Resources: []string{endpoint.Resource},
			Scope: new(admissionv1.AllScopes),
		}})
	}
	return result
}

func operationTypes(names []string) []admissionv1.OperationType {
	if slices.Contains(names, "*") {
		return []admissionv1.OperationType{admissionv1.OperationAll}
	}
	var result []admissionv1.OperationType
	for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
		result = append(result, admissionv1.OperationType(name))
	}
	return result
}

// endpoints lists the resources and subresources through which a kind is written.
func endpoints(pattern kube.KindPattern, catalog kube.Catalog) []schema.GroupResource {
	var found []schema.GroupResource
	for _, r := range catalog.Matching(pattern) {
		found = append(found, r.GroupResource())
	}
	served := false
	for _, r := range catalog.Resources {
		if !pattern.Matches(r.Kind) {
			continue
		}
		served = true
		changesPod := r.Subresource == "ephemeralcontainers" || r.Subresource == "resize"
		// Scale, Eviction and PodExecOptions exist only as subresources, and count when a rule names them.
		_, stored := catalog.Find(r.Kind)
		if changesPod || (r.Subresource != "" && r.Subresource != "status" && !stored && pattern.Kind != "*") {
			found = append(found, schema.GroupResource{Group: r.Group, Resource: r.Resource + "/" + r.Subresource})
		}
	}
	if builtIn := pattern.Group == "" || pattern.Group == "extensions"; !served && !builtIn && pattern.Kind != "*" {
		// A reconciler applies a CRD and its first objects in one go, faster than
		// the agent can notice. The usual plural closes that gap.
		guess, _ := meta.UnsafeGuessKindToResource(schema.GroupVersionKind{Group: pattern.Group, Kind: pattern.Kind})
		found = append(found, guess.GroupResource())
	}
	return found
}
