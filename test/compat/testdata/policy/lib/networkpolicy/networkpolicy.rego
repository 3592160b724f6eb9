# METADATA
# title: What a NetworkPolicy admits
package remit.lib.networkpolicy

# METADATA
# description: |
#   The places where a policy admits everything: {"path", "direction", "peers",
#   "except", "ports", "pods"}. Peers is a phrase. An empty set of ports or of
#   conditions on pods means all.
openings(policy) := {object.union(opening, {"direction": direction, "ports": ports, "pods": pods}) |
	pods := _conditions(object.get(policy.spec, "podSelector", {}))
	some direction in _directions(policy)
	some i, rule in policy.spec[direction]
	ports := {object.union({"protocol": "TCP"}, port) | some port in rule.ports; is_object(port)}
	some opening in _rule_openings(policy, direction, i)
}

# METADATA
# description: True if the opening wide admits all that the opening narrow does.
covers(wide, narrow) if {
	wide.direction == narrow.direction
	wide.peers in {narrow.peers, _anything}
	wide.except - narrow.except == set()
	wide.pods - narrow.pods == set()
	_ports_cover(wide.ports, narrow.ports)
}

# METADATA
# description: The directions in which the policy keeps any traffic out.
restricted(policy) := _directions(policy) - {opening.direction |
	some opening in openings(policy)
	opening.ports == set()
}

# METADATA
# description: True if the policy applies to every pod in its namespace.
selects_all(policy) if _conditions(object.get(policy, ["spec", "podSelector"], {})) == set()

_anything := "any address"

_peer_field := {"ingress": "from", "egress": "to"}

# Without policyTypes, Kubernetes takes Ingress, and Egress if there are egress rules.
_directions(policy) := named if {
	named := {lower(type) | some type in policy.spec.policyTypes; is_string(type)}
	named != set()
} else := {"ingress"} | {"egress" | some _ in policy.spec.egress} if {
	policy.kind
} else := set()

_peers(rule, direction) := [peer | some peer in rule[_peer_field[direction]]]

_rule_openings(policy, direction, i) := {{"path": ["spec", direction, i], "peers": _anything, "except": set()}} if {
	_peers(policy.spec[direction][i], direction) == []
} else := {object.union(opening, {"path": ["spec", direction, i, _peer_field[direction], j]}) |
	some j, peer in _peers(policy.spec[direction][i], direction)
	opening := _peer_opening(peer, policy, direction)
}

_peer_opening(peer, _, _) := {"peers": "all namespaces", "except": except} if {
	_names_nothing(peer.namespaceSelector)
	_all_pods(peer)
	except := _conditions(peer.namespaceSelector) | _conditions(object.get(peer, "podSelector", {}))
} else := {"peers": _anything, "except": set()} if {
	not peer.ipBlock.cidr
	not is_object(object.get(_or_empty(peer), "namespaceSelector", null))
	not is_object(object.get(_or_empty(peer), "podSelector", null))
}

_peer_opening(peer, policy, direction) := {"peers": peers, "except": except} if {
	[family, share] := _block(peer.ipBlock.cidr)
	share > 0

	# 0.0.0.0/1 with 128.0.0.0/1 is 0.0.0.0/0 by another name.
	cidrs := {other.ipBlock.cidr | some rule in policy.spec[direction]; some other in _peers(rule, direction)}
	sum([block[1] | some cidr in cidrs; block := _block(cidr); block[0] == family]) > 128
	peers := sprintf("all %s addresses", [family])
	except := {cidr | some cidr in peer.ipBlock.except}
}

# Gives the address family, and how many 256ths of it the block holds.
_block(cidr) := [family, bits.rsh(256, to_number(length))] if {
	is_string(cidr)
	[[_, length]] := regex.find_all_string_submatch_n(`/0*([0-7])$`, cidr, 1)
	family := {true: "IPv6", false: "IPv4"}[contains(cidr, ":")]
}

_all_pods(peer) if _names_nothing(_or_empty(object.get(peer, "podSelector", null)))

# A selector that only excludes, or asks for a label that every namespace has, selects all but a few.
_names_nothing(selector) if {
	is_object(selector)
	every condition in _conditions(selector) {
		_picks_nothing_out(condition)
	}
}

_picks_nothing_out(condition) if condition.operator in {"NotIn", "DoesNotExist"}

_picks_nothing_out(condition) if [condition.key, condition.operator] == ["kubernetes.io/metadata.name", "Exists"]

_conditions(selector) := labels | expressions if {
	labels := {{"key": key, "operator": "In", "values": [value]} | some key, value in selector.matchLabels}
	expressions := {expression | some expression in selector.matchExpressions}
}

_ports_cover(wide, _) if wide == set()

_ports_cover(wide, narrow) if {
	narrow != set()
	narrow - wide == set()
}

_or_empty(value) := value if {
	is_object(value)
} else := {}
