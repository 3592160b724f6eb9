package remit.cluster.unique_ingress_hosts_test

import data.remit.cluster.unique_ingress_hosts as rule

_ingress := {"metadata": {"name": "new"}, "spec": {"rules": [{"host": "shop.example.com"}]}}

_count(namespace, share) := count(found) if {
	given := {"review": {"namespace": namespace, "object": _ingress}, "parameters": {"shareInNamespace": share}}
	inventory := {"namespace": {"shop": {"networking.k8s.io/v1": {"Ingress": {"old": _ingress}}}}}
	found := rule.violation with input as given with data.inventory as inventory
}

test_only_one_namespace_may_share if {
	_count("shop", false) == 1
	_count("shop", true) == 0
	_count("search", true) == 1
}
