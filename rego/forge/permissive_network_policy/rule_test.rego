package remit.forge.permissive_network_policy_test

import data.remit.forge.permissive_network_policy as rule

_policy(spec) := {"kind": "NetworkPolicy", "metadata": {"name": "net", "namespace": "shop"}, "spec": spec}

_deny := _policy({"podSelector": {}})

_from(peers) := _policy({"ingress": [{"from": peers}]})

_block(cidr) := {"ipBlock": {"cidr": cidr}}

_web := {"matchLabels": {"app": "web"}}

_change(before, after) := {"cluster": "", "before": before, "after": after}

_messages(change, overrides) := {v.msg | some v in found} if {
	facts := {
		"objects": [change],
		"pr": {"author": "alice", "pushers": ["alice"], "approvals": [], "teams": {"networking": []}},
		"parameters": {"team": "networking"},
	}
	found := rule.violation with input as object.union(facts, overrides)
}

_free(before, after) if _messages(_change(before, after), {}) == set()

_refused(before, after, text) if {
	[msg] := sort(_messages(_change(before, after), {}))
	contains(msg, text)
}

_leaving(policies) := {"namespaces": {"": {"shop": {"deleted": false, "policies": policies}}}}

test_an_empty_rule if {
	_refused(null, _policy({"egress": [{}]}), "to any address")
	every entry in [{}, null, {"from": []}, {"from": null}, {"from": [{}]}, {"ports": [{"port": 80}]}] {
		_refused(_deny, _policy({"ingress": [entry]}), "from any address")
	}
}

test_all_namespaces if {
	_refused(null, _from([{"namespaceSelector": {}, "podSelector": {}}]), "from all namespaces")
	every selector in [
		{}, {"matchLabels": {}},
		{"matchExpressions": [{"key": "kubernetes.io/metadata.name", "operator": "Exists"}]},
		{"matchExpressions": [{"key": "none", "operator": "DoesNotExist"}]},
	] {
		_refused(null, _from([{"namespaceSelector": selector}]), "from all namespaces")
	}
}

test_all_addresses if {
	_refused(null, _from([_block("0.0.0.0/0")]), "all IPv4")
	_refused(null, _from([_block("::/0")]), "all IPv6")
	_refused(null, _from([_block("0.0.0.0/1"), _block("128.0.0.0/1")]), "all IPv4")
}

test_named_peers_are_free if {
	_free(null, _deny)
	_free(null, {"kind": "NetworkPolicy"})
	every peer in [
		{"podSelector": {}}, {"namespaceSelector": _web}, {"namespaceSelector": {}, "podSelector": _web},
		{"namespaceSelector": null, "podSelector": {}}, _block("10.0.0.0/8"), _block("10.0.0.0/20"), _block("fc00::/7"),
	] {
		_free(_deny, _from([peer]))
	}
}

test_a_rule_counts_once_its_direction_is_on if {
	dormant := _policy({"policyTypes": ["Ingress"], "egress": [{}]})
	_free(null, dormant)
	_refused(dormant, _policy({"policyTypes": ["Ingress", "Egress"], "egress": [{}]}), "to any address")
}

test_widening_is_refused_and_narrowing_free if {
	every pair in [
		[_policy({"podSelector": _web, "ingress": [{}]}), _policy({"podSelector": {}, "ingress": [{}]})],
		[_policy({"ingress": [{"ports": [{"port": 80}]}]}), _policy({"ingress": [{}]})],
		[
			_policy({"ingress": [{"ports": [{"port": 80, "protocol": "TCP"}]}]}),
			_policy({"ingress": [{"ports": [{"port": 80}, {"port": 22}]}]}),
		],
		[_from([{"ipBlock": {"cidr": "0.0.0.0/0", "except": ["10.0.0.0/8"]}}]), _from([_block("0.0.0.0/0")])],
		[_from([{"namespaceSelector": {}}]), _from([])],
	] {
		_refused(pair[0], pair[1], "admits traffic")
		_free(pair[1], pair[0])
	}
}

test_editing_something_else_is_free if {
	_free(_policy({"ingress": [{}]}), _policy({"ingress": [{"from": [{"podSelector": _web}]}, {}]}))
}

test_an_approval_lifts_it if {
	_messages(_change(null, _from([])), {"pr": {"approvals": ["nat"], "teams": {"networking": ["nat"]}}}) == set()
}

test_deleting_the_last_restricting_policy if {
	_refused(_deny, null, "loses the last policy")
	count(_messages(_change(_deny, null), _leaving([_from([])]))) == 1
}

test_deleting_another_policy_is_free if {
	_free(_from([]), null)
	_messages(_change(_deny, null), _leaving([_from([{"podSelector": _web}])])) == set()
	_messages(_change(_deny, null), {"namespaces": {"": {"shop": {"deleted": true}}}}) == set()
}

test_coverage_can_be_kept if {
	strict := {"parameters": {"keepCoverage": true}}
	_messages(_change(_deny, null), object.union(strict, _leaving([_deny]))) == set()
	_messages(_change(_policy({"podSelector": _web}), _deny), strict) == set()
	every weaker in [_policy({"podSelector": _web}), _policy({"policyTypes": ["Egress"]})] {
		_free(_deny, weaker)
		count(_messages(_change(_deny, weaker), strict)) == 1
	}
}

test_an_unresolved_value if {
	at := ["spec", "ingress", "0", "from", "0"]
	cidr := {"unresolved": [array.concat(at, ["ipBlock", "cidr"])]}
	count(_messages(object.union(_change(_deny, _from([_block("${CIDR}")])), cidr), {})) == 1

	label := {"unresolved": [array.concat(at, ["podSelector", "matchLabels", "app"])]}
	after := _from([{"podSelector": {"matchLabels": {"app": "${APP}"}}}])
	_messages(object.union(_change(_deny, after), label), {}) == set()
}

_covering(change, policies, pods) := _messages(change, {
	"parameters": {"keepCoverage": true},
	"namespaces": {"": {"shop": {"deleted": false, "policies": policies, "pod_labels": pods}}},
})

test_a_default_deny_keeps_every_pod_and_direction if {
	both := _policy({"podSelector": {}, "policyTypes": ["Ingress", "Egress"]})
	[msg] := sort(_covering(_change(both, _deny), [_deny], []))
	startswith(msg, "Pods whose egress this policy restricted")
	all_but_one := {"matchExpressions": [{"key": "app", "operator": "NotIn", "values": ["web"]}]}
	every selector in [_web, all_but_one] {
		count(_covering(_change(_deny, _policy({"podSelector": selector})), [], [{"app": "web"}])) == 1
	}
	_covering(_change(both, _deny), [_deny, _policy({"policyTypes": ["Egress"]})], []) == set()
}

test_the_policy_of_one_application_follows_its_pods if {
	web := _policy({"podSelector": _web})
	api := _policy({"podSelector": {"matchLabels": {"app": "api"}}})
	_covering(_change(web, api), [api], [{"app": "api"}]) == set()
	_covering(_change(web, null), [api], [{"app": "api"}]) == set()
	_covering(_change(web, null), [_deny], [{"app": "web"}]) == set()
	count(_covering(_change(web, null), [api], [{"app": "web"}])) == 1
	count(_covering(_change(web, api), [api], [{"app": "web"}, {"app": "api"}])) == 1
	count(_covering(_change(web, api), [api], [])) == 1
}

test_known_pods_excuse_nothing_where_a_source_was_not_rendered if {
	web := _policy({"podSelector": _web})
	api := _policy({"podSelector": {"matchLabels": {"app": "api"}}})
	count(_partly_rendered(_change(web, null), [api], [])) == 1
	count(_partly_rendered(_change(web, api), [api], [{"app": "api"}])) == 1
	_partly_rendered(_change(web, null), [_deny], []) == set()
}

_partly_rendered(change, policies, pods) := _messages(change, {
	"parameters": {"keepCoverage": true},
	"namespaces": {"": {"shop": {"deleted": false, "incomplete": true, "policies": policies, "pod_labels": pods}}},
})

_cilium(spec) := object.union(_policy(object.union({"endpointSelector": {}}, spec)), {"kind": "CiliumNetworkPolicy"})

_cluster_wide(spec) := object.union(_cilium(spec), {"kind": "CiliumClusterwideNetworkPolicy"})

_port := [{"ports": [{"port": "80"}]}]

_any_namespace := {"matchExpressions": [{"key": "k8s:io.kubernetes.pod.namespace", "operator": "Exists"}]}

test_cilium_admits_everything if {
	every pair in [
		[{"ingress": [{"fromEntities": ["host", "all"]}]}, "from any address"],
		[{"ingress": [{"fromEntities": ["cluster"]}]}, "from all namespaces"],
		[{"egress": [{"toEntities": ["world"]}]}, "to every address outside"],
		[{"egress": [{"toEndpoints": [{"matchLabels": {"reserved:world": ""}}]}]}, "to every address outside"],
		[{"ingress": [{"fromCIDR": ["0.0.0.0/1"]}, {"fromCIDRSet": [{"cidr": "128.0.0.0/1"}]}]}, "all IPv4"],
		[{"egress": [{"toCIDRSet": [{"cidr": "::/0", "except": ["fc00::/7"]}]}]}, "all IPv6"],
		[{"ingress": [{"fromEndpoints": [_any_namespace]}]}, "from all namespaces"],
		[{"ingress": [{"toPorts": _port}]}, "from any address"],
		[{"egress": [{"toFQDNs": [{"matchPattern": "*"}]}]}, "to any DNS name"],
	] {
		_refused(null, _cilium(pair[0]), pair[1])
		_refused(null, _cluster_wide(pair[0]), pair[1])
		_refused(null, {"kind": "CiliumNetworkPolicy", "specs": [{}, _cilium(pair[0]).spec]}, pair[1])
	}
}

test_an_empty_cilium_selector_is_wide_only_in_a_cluster_wide_policy if {
	_free(null, _cilium({"ingress": [{"fromEndpoints": [{}]}]}))
	_refused(null, _cluster_wide({"ingress": [{"fromEndpoints": [{}]}]}), "from all namespaces")
}

test_named_cilium_peers_are_free if {
	every spec in [
		{"ingress": [{}], "egress": [{}]},
		{"ingressDeny": [{"fromEntities": ["all"]}]},
		{"ingress": [{"fromEndpoints": [_web], "toPorts": _port}, {"fromCIDR": ["10.0.0.0/8"]}]},
		{"egress": [{"toEntities": ["kube-apiserver"]}, {"toFQDNs": [{"matchPattern": "*.example.com"}]}]},
	] {
		_free(null, _cilium(spec))
		_free(null, _cluster_wide(spec))
	}
}

test_narrowing_a_cilium_opening_is_free if {
	wide := _cilium({"ingress": [{"fromEntities": ["all"]}]})
	narrow := _cilium({"ingress": [{"fromEntities": ["world"], "toPorts": _port}]})
	_free(wide, narrow)
	_refused(narrow, wide, "from any address")
}

test_a_cilium_default_deny if {
	deny := _cilium({"ingress": [{}]})
	everywhere := _cluster_wide({"ingress": [{}]})
	_covering(_change(_deny, null), [deny], []) == set()
	_covering(_change(_deny, null), [everywhere], []) == set()
	every weaker in [{"ingress": []}, {"enableDefaultDeny": {"ingress": false}}, {"endpointSelector": _web}] {
		count(_covering(_change(deny, object.union(deny, {"spec": weaker})), [], [])) == 1
		count(_covering(_change(everywhere, object.union(everywhere, {"spec": weaker})), [deny], [])) == 1
	}
}
