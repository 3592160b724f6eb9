# METADATA
# title: Manifests use no API version that Kubernetes has removed
# description: |
#   A cluster that no longer serves the version refuses the manifest after merge.
#   The rule knows the beta versions of the built-in kinds, up to Kubernetes 1.37.
#   A cluster shows each object in every version that it serves, so the rule does
#   not run at admission or in an audit.
# custom:
#   id: removed-apis
#   kinds: ["*"]
#   manifestsOnly: true
#   fix: Move the object to the API version that the finding names.
#   parameters:
#     type: object
#     properties:
#       version:
#         description: The version of Kubernetes that the manifests must work on, such as v1.31.
#         type: string
#         pattern: '^(latest|v?1\.(0|[1-9][0-9]*))$'
#         default: latest
#       retired:
#         description: More API versions to refuse, such as a custom resource's, each with the one to use in its place.
#         type: object
#         additionalProperties: {type: string, minLength: 1}
#         default: {}
package remit.cluster.removed_apis

import data.remit.lib.kubeversion

violation contains {"msg": msg, "path": ["apiVersion"], "fix": _fix(successor)} if {
	[minor, successor] := _removal
	minor <= kubeversion.minor(input.parameters.version)
	msg := sprintf("Kubernetes 1.%d removed %s from %s", [minor, input.review.object.kind, input.review.object.apiVersion])
}

violation contains {"msg": msg, "path": ["apiVersion"], "fix": _fix(successor)} if {
	successor := input.parameters.retired[input.review.object.apiVersion]
	msg := sprintf("the policy has retired %s", [input.review.object.apiVersion])
}

_fix(successor) := sprintf("Write it as %s, whose fields may differ.", [successor]) if {
	successor != ""
} else := "Delete it, and use Pod Security admission or the pod-security packs."

_removal := removal if {
	removal := _by_kind[input.review.object.apiVersion][input.review.object.kind]
} else := _by_version[input.review.object.apiVersion]

# An entry is the minor version that removed it, and its successor. Here, every kind went at once.
_by_version := {
	"apiextensions.k8s.io/v1beta1": [22, "apiextensions.k8s.io/v1"],
	"apiregistration.k8s.io/v1beta1": [22, "apiregistration.k8s.io/v1"],
	"apps/v1beta1": [16, "apps/v1"],
	"apps/v1beta2": [16, "apps/v1"],
	"authorization.k8s.io/v1beta1": [22, "authorization.k8s.io/v1"],
	"autoscaling/v2beta1": [25, "autoscaling/v2"],
	"autoscaling/v2beta2": [26, "autoscaling/v2"],
	"batch/v1beta1": [25, "batch/v1"],
	"discovery.k8s.io/v1beta1": [25, "discovery.k8s.io/v1"],
	"events.k8s.io/v1beta1": [25, "events.k8s.io/v1"],
	"extensions/v1beta1": [16, "apps/v1"],
	"flowcontrol.apiserver.k8s.io/v1beta1": [26, "flowcontrol.apiserver.k8s.io/v1"],
	"flowcontrol.apiserver.k8s.io/v1beta2": [29, "flowcontrol.apiserver.k8s.io/v1"],
	"flowcontrol.apiserver.k8s.io/v1beta3": [32, "flowcontrol.apiserver.k8s.io/v1"],
	"node.k8s.io/v1beta1": [25, "node.k8s.io/v1"],
	"policy/v1beta1": [25, "policy/v1"],
	"rbac.authorization.k8s.io/v1beta1": [22, "rbac.authorization.k8s.io/v1"],
}

_by_kind := {
	"admissionregistration.k8s.io/v1beta1": {
		"MutatingWebhookConfiguration": [22, "admissionregistration.k8s.io/v1"],
		"ValidatingWebhookConfiguration": [22, "admissionregistration.k8s.io/v1"],
		"ValidatingAdmissionPolicy": [34, "admissionregistration.k8s.io/v1"],
		"ValidatingAdmissionPolicyBinding": [34, "admissionregistration.k8s.io/v1"],
	},
	"authentication.k8s.io/v1beta1": {
		"TokenReview": [22, "authentication.k8s.io/v1"],
		"SelfSubjectReview": [33, "authentication.k8s.io/v1"],
	},
	"certificates.k8s.io/v1beta1": {"CertificateSigningRequest": [22, "certificates.k8s.io/v1"]},
	"coordination.k8s.io/v1beta1": {"Lease": [22, "coordination.k8s.io/v1"]},
	"extensions/v1beta1": {
		"Ingress": [22, "networking.k8s.io/v1"],
		"NetworkPolicy": [16, "networking.k8s.io/v1"],
		"PodSecurityPolicy": [16, ""],
	},
	"networking.k8s.io/v1beta1": {
		"Ingress": [22, "networking.k8s.io/v1"],
		"IngressClass": [22, "networking.k8s.io/v1"],
		"IPAddress": [37, "networking.k8s.io/v1"],
		"ServiceCIDR": [37, "networking.k8s.io/v1"],
	},
	"policy/v1beta1": {"PodSecurityPolicy": [25, ""]},
	"scheduling.k8s.io/v1beta1": {"PriorityClass": [22, "scheduling.k8s.io/v1"]},
	"storage.k8s.io/v1beta1": {
		"CSIDriver": [22, "storage.k8s.io/v1"],
		"CSINode": [22, "storage.k8s.io/v1"],
		"StorageClass": [22, "storage.k8s.io/v1"],
		"VolumeAttachment": [22, "storage.k8s.io/v1"],
		"CSIStorageCapacity": [27, "storage.k8s.io/v1"],
		"VolumeAttributesClass": [37, "storage.k8s.io/v1"],
	},
}
