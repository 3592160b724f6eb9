# METADATA
# title: Nothing uses the default service account
# description: |
#   Every Pod that names no account runs as default, so what is granted to that
#   account is granted to them all. The rule refuses such Pods, and bindings to it.
# custom:
#   id: no-default-service-account
#   kinds: [Pod, rbac.authorization.k8s.io/RoleBinding, rbac.authorization.k8s.io/ClusterRoleBinding]
#   fix: Add a ServiceAccount for the workload, and name it in serviceAccountName and in the workload's bindings.
#   parameters:
#     type: object
#     properties:
#       allowWithoutToken:
#         description: Whether a Pod may run as default if it sets automountServiceAccountToken to false.
#         type: boolean
#         default: false
package remit.cluster.no_default_service_account

violation contains {"msg": "the Pod runs as the default service account", "path": ["spec", "serviceAccountName"]} if {
	input.review.object.kind == "Pod"
	_account == "default"
	not _excused
}

violation contains {"msg": "the role is granted to a default service account", "path": ["subjects", i, "name"]} if {
	some i, subject in input.review.object.subjects
	_is_default(subject)
}

default _account := "default"

# Kubernetes still reads the older field where the newer is empty.
_account := name if {
	name := input.review.object.spec.serviceAccountName
	not name in {"", null}
} else := name if {
	name := input.review.object.spec.serviceAccount
	not name in {"", null}
}

_excused if {
	input.parameters.allowWithoutToken
	input.review.object.spec.automountServiceAccountToken == false
}

_is_default(subject) if [subject.kind, subject.name] == ["ServiceAccount", "default"]

_is_default(subject) if {
	subject.kind == "User"
	glob.match("system:serviceaccount:*:default", [":"], subject.name)
}
