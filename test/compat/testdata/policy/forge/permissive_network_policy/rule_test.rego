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
