package render

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/remit/remit/bundles"
	"github.com/remit/remit/internal/nested"
	"github.com/remit/remit/internal/render/flux"
)

// immutableFields lists, by group and kind, the fields that the API server does not let an update change.
var immutableFields = map[string][]string{
	"apps/Deployment":                       {"spec.selector"},
	"apps/DaemonSet":                        {"spec.selector"},
	"apps/ReplicaSet":                       {"spec.selector"},
	"apps/StatefulSet":                      {"spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"},
	"batch/Job":                             {"spec.selector", "spec.template", "spec.completionMode", "spec.podFailurePolicy", "spec.successPolicy"},
	"/Pod":                                  {"spec.volumes", "spec.hostNetwork", "spec.nodeSelector", "spec.securityContext"},
	"/Service":                              {"spec.clusterIP"},
	"/Secret":                               {"type"},
	"/ResourceQuota":                        {"spec.scopes"},
	"/PersistentVolumeClaim":                {"spec.storageClassName", "spec.accessModes", "spec.volumeMode", "spec.volumeName", "spec.selector", "spec.dataSource", "spec.dataSourceRef"},
	"/PersistentVolume":                     {"spec.csi", "spec.nfs", "spec.hostPath", "spec.local", "spec.volumeMode"},
	"rbac.authorization.k8s.io/RoleBinding": {"roleRef"},
	"rbac.authorization.k8s.io/ClusterRoleBinding":  {"roleRef"},
	"storage.k8s.io/StorageClass":                   {"provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"},
	"scheduling.k8s.io/PriorityClass":               {"value"},
	"networking.k8s.io/IngressClass":                {"spec.controller"},
	"apiextensions.k8s.io/CustomResourceDefinition": {"spec.scope"},
}

// fieldDefaults holds what the API server puts in such a field when it is left out.
var fieldDefaults = map[string]any{
	"spec.podManagementPolicy": "OrderedReady", "spec.completionMode": "NonIndexed", "spec.hostNetwork": false, "type": "Opaque",
	"spec.volumeMode": "Filesystem", "reclaimPolicy": "Delete", "volumeBindingMode": "Immediate",
}

// assignedFields get a value from the cluster when they are left out, so only two written values can be compared.
var assignedFields = []string{"spec.clusterIP", "spec.storageClassName", "spec.volumeName"}

// ImmutableChanges names the fields that differ between two forms of an object and that an update may not change.
func ImmutableChanges(before, after bundles.Object) (fields []string) {
	ref := after.Ref()
	candidates := immutableFields[ref.Group()+"/"+ref.Kind]
	if before["immutable"] == true && ref.Group() == "" {
		candidates = append(slices.Clone(candidates), "data", "binaryData", "stringData", "immutable")
	}
	for _, field := range candidates {
		value := func(o map[string]any) any {
			if found := nested.Get(o, strings.Split(field, ".")...); found != nil {
				return found
			}
			return fieldDefaults[field]
		}
		was, is := value(before), value(after)
		becomesHeadless := was == nil && is == "None"
		unwritten := slices.Contains(assignedFields, field) && (was == nil || is == nil) && !becomesHeadless
		if !unwritten && !reflect.DeepEqual(was, is) {
			fields = append(fields, field)
		}
	}
	return fields
}

// Forced reports whether an object's reconciler deletes the live one when the API server refuses an update as invalid.
func Forced(o *Object) bool {
	unit := cmp.Or(o.Root.Definition, &Object{}).Value
	switch unit["kind"] {
	case "Kustomization":
		return nested.Get(unit["spec"], "force") == true || marked(o, flux.KustomizeGroup+"/force", "enabled")
	case "Application":
		options := o.Value.Text("metadata", "annotations", argoSyncOptions)
		for _, option := range nested.List(unit["spec"], "syncPolicy", "syncOptions") {
			options += "," + nested.Text(option)
		}
		return strings.Contains(options, "Force=true")
	}
	return false
}
