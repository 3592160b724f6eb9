# METADATA
# title: Every namespace has a NetworkPolicy
# description: |
#   Until a namespace has one, its Pods accept traffic from the whole cluster.
#   A CiliumNetworkPolicy counts, and so does a CiliumClusterwideNetworkPolicy
#   that isolates all the namespace's Pods.
#
#   A NetworkPolicy cannot be created before its namespace, so the cluster
#   cannot refuse the Namespace. It refuses the first Pod, which its controller
#   retries, and the audit reports a namespace that stays without one.
# custom:
#   id: namespace-network-policy
#   kinds: [Namespace]
#   fix: Add a NetworkPolicy for the namespace, in the change that adds the namespace.
#   admission:
#     kinds: [Pod]
#     operations: [CREATE]
#     olderNamespaces: warn
#   audit:
#     grace: 10m
package remit.cluster.namespace_network_policy

import data.remit.lib.networkpolicy

violation contains {"msg": msg, "path": _subject.path, "fix": fix, "patch": _patch} if {
	not _has_policy(_subject.namespace)
	name := json.marshal(_subject.namespace)
	msg := sprintf("namespace %s has no NetworkPolicy, so its Pods accept traffic from the whole cluster", [name])
	fix := concat("", [
		"Add one beside the Namespace. This one admits only the namespace's own Pods: ",
		"{apiVersion: networking.k8s.io/v1, kind: NetworkPolicy, ",
		sprintf("metadata: {name: same-namespace, namespace: %s}, ", [name]),
		"spec: {podSelector: {}, ingress: [{from: [{podSelector: {}}]}]}}",
	])
}

default _patch := []

_patch := [{"op": "create", "value": {
	"apiVersion": "networking.k8s.io/v1",
	"kind": "NetworkPolicy",
	"metadata": {"name": "same-namespace", "namespace": _subject.namespace},
	"spec": {"podSelector": {}, "ingress": [{"from": [{"podSelector": {}}]}]},
}}] if {
	input.review.object.kind == "Namespace"
}

_subject := {"namespace": object.get(input.review.object, ["metadata", "name"], ""), "path": ["metadata", "name"]} if {
	input.review.object.kind == "Namespace"
} else := {"namespace": object.get(input.review, "namespace", ""), "path": ["metadata", "namespace"]}

_has_policy(namespace) if {
	some policy in data.inventory.namespace[namespace]["networking.k8s.io/v1"].NetworkPolicy
	is_object(policy)
}

_has_policy(namespace) if {
	some policy in data.inventory.namespace[namespace]["cilium.io/v2"].CiliumNetworkPolicy
	is_object(policy)
}

_has_policy(namespace) if {
	some policy in data.inventory.cluster["cilium.io/v2"].CiliumClusterwideNetworkPolicy
	_isolates_all(policy, namespace)
}

# Kustomize does not know that the kind is cluster-wide, and may give it a namespace.
_has_policy(namespace) if {
	some objects in data.inventory.namespace
	some policy in objects["cilium.io/v2"].CiliumClusterwideNetworkPolicy
	_isolates_all(policy, namespace)
}

_isolates_all(policy, namespace) if {
	some isolation in networkpolicy.isolations_in(policy, namespace)
	isolation.pods == set()
}
