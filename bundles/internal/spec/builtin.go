package spec

import (
	"slices"
	"strings"
)

// builtinKinds lists the kinds that Kubernetes serves or has served, by API group.
var builtinKinds = map[string]string{
	"": strings.Join(CoreKinds, " ") + " ComponentStatus Eviction PodAttachOptions PodExecOptions PodPortForwardOptions PodProxyOptions",

	"admissionregistration.k8s.io": "MutatingAdmissionPolicy MutatingAdmissionPolicyBinding MutatingWebhookConfiguration " +
		"ValidatingAdmissionPolicy ValidatingAdmissionPolicyBinding ValidatingWebhookConfiguration",
	"apiextensions.k8s.io":         "CustomResourceDefinition",
	"apiregistration.k8s.io":       "APIService",
	"apps":                         "ControllerRevision DaemonSet Deployment ReplicaSet Scale StatefulSet",
	"autoscaling":                  "HorizontalPodAutoscaler Scale",
	"batch":                        "CronJob Job",
	"certificates.k8s.io":          "CertificateSigningRequest ClusterTrustBundle",
	"coordination.k8s.io":          "Lease",
	"discovery.k8s.io":             "EndpointSlice",
	"events.k8s.io":                "Event",
	"extensions":                   "DaemonSet Deployment Ingress NetworkPolicy PodSecurityPolicy ReplicaSet Scale",
	"flowcontrol.apiserver.k8s.io": "FlowSchema PriorityLevelConfiguration",
	"networking.k8s.io":            "IPAddress Ingress IngressClass NetworkPolicy ServiceCIDR",
	"node.k8s.io":                  "RuntimeClass",
	"policy":                       "Eviction PodDisruptionBudget PodSecurityPolicy",
	"rbac.authorization.k8s.io":    "ClusterRole ClusterRoleBinding Role RoleBinding",
	"resource.k8s.io":              "DeviceClass ResourceClaim ResourceClaimTemplate ResourceSlice",
	"scheduling.k8s.io":            "PriorityClass",
	"storage.k8s.io":               "CSIDriver CSINode CSIStorageCapacity StorageClass VolumeAttachment VolumeAttributesClass",
}

// Misplaced reports whether k is a built-in kind in a group that does not have it, and gives it with its
// own group. A custom resource may share a built-in's name, but its group has a dot and is none of Kubernetes' own.
func (k Kind) Misplaced() (home string, misplaced bool) {
	_, isBuiltin := builtinKinds[k.Group]
	// This is the start of a built-in group with another ending, as in rbac.k8s.io.
	first, rest, _ := strings.Cut(k.Group, ".")
	resemblesBuiltin := rest == "k8s.io" && slices.Contains([]string{"apps", "batch", "core", "policy", "rbac", "autoscaling"}, first)
	if k.Group == "*" || !isBuiltin && !resemblesBuiltin && strings.Contains(k.Group, ".") {
		return "", false
	}
	var homes []string
	for group, kinds := range builtinKinds {
		switch {
		case !slices.Contains(strings.Fields(kinds), k.Kind):
		case group == k.Group:
			return "", false
		case group != "extensions":
			homes = append(homes, Kind{group, k.Kind}.String())
		}
	}
	slices.Sort(homes)
	return strings.Join(homes, " or "), len(homes) > 0
}

// IsAPIVersion reports whether text can be an object's apiVersion. Only the core group has none before a slash.
func IsAPIVersion(text string) bool {
	return strings.Contains(text, "/") || apiVersion.MatchString(text)
}
