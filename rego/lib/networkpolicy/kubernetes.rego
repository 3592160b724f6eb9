package remit.lib.networkpolicy

import data.remit.lib.selectors

_kubernetes_openings(policy) := {object.union(opening, {"direction": direction, "ports": ports, "pods": pods}) |
	some direction in _directions(policy)
	pods := _selected_pods(policy)
	some i, rule in policy.spec[direction]
	ports := {object.union({"protocol": "TCP"}, port) | some port in rule.ports; is_object(port)}
	some opening in _rule_openings(policy, direction, i)
}

_kubernetes_isolations(policy) := {{"direction": direction, "pods": _selected_pods(policy)} |
	some direction in _directions(policy)
}

_selected_pods(policy) := selectors.conditions(object.get(policy, ["spec", "podSelector"], {}))

# Without policyTypes, Kubernetes takes Ingress, and Egress if there are egress rules.
_directions(policy) := named if {
	policy.kind == "NetworkPolicy"
	named := {lower(type) | some type in policy.spec.policyTypes; is_string(type)}
	named != set()
} else := {"ingress"} | {"egress" | some _ in policy.spec.egress} if {
	policy.kind == "NetworkPolicy"
} else := set()

_peers(rule, direction) := [peer | some peer in rule[_prefix[direction]]]

_rule_openings(policy, direction, i) := {{"path": ["spec", direction, i], "peers": _anything, "except": set()}} if {
	_peers(policy.spec[direction][i], direction) == []
} else := {object.union(opening, {"path": ["spec", direction, i, _prefix[direction], j]}) |
	some j, peer in _peers(policy.spec[direction][i], direction)
	opening := _peer_opening(peer, policy, direction)
}

_peer_opening(peer, _, _) := {"peers": _all_namespaces, "except": except} if {
	is_object(peer.namespaceSelector)
	except := selectors.conditions(peer.namespaceSelector) | selectors.conditions(object.get(peer, "podSelector", {}))
	picks_nothing_out(except)
} else := {"peers": _anything, "except": set()} if {
	not peer.ipBlock.cidr
	not is_object(object.get(_or_empty(peer), "namespaceSelector", null))
	not is_object(object.get(_or_empty(peer), "podSelector", null))
}

_peer_opening(peer, policy, direction) := {"peers": peers, "except": except} if {
	cidrs := {other.ipBlock.cidr | some rule in policy.spec[direction]; some other in _peers(rule, direction)}
	peers := _all_addresses(peer.ipBlock.cidr, cidrs)
	except := {cidr | some cidr in peer.ipBlock.except}
}
