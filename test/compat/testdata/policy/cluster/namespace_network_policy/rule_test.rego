package remit.cluster.namespace_network_policy_test

import data.remit.cluster.namespace_network_policy as rule

_inventory := {"namespace": {
	"shop": {"networking.k8s.io/v1": {"NetworkPolicy": {"default": {"kind": "NetworkPolicy"}}}},
	"emptied": {"networking.k8s.io/v1": {"NetworkPolicy": {}}},
}}

_paths(review) := {v.path | some v in found} if {
	found := rule.violation with input.review as review with data.inventory as _inventory
}

_namespace(name) := {"object": {"kind": "Namespace", "metadata": {"name": name}}}

_pod(namespace) := {"namespace": namespace, "object": {"kind": "Pod", "metadata": {"name": "shop"}}}

test_a_namespace_with_a_policy_passes if _paths(_namespace("shop")) == set()

test_a_policy_elsewhere_does_not_count if _paths(_namespace("search")) == {["metadata", "name"]}

test_a_deleted_policy_does_not_count if _paths(_namespace("emptied")) == {["metadata", "name"]}

test_a_pod_is_judged_by_its_namespace if {
	_paths(_pod("shop")) == set()
	_paths(_pod("search")) == {["metadata", "namespace"]}
}

test_a_missing_name_is_refused if _paths({"object": {"kind": "Namespace"}}) == {["metadata", "name"]}
