# METADATA
# title: What a network policy admits, and which Pods it isolates
# description: Reads Kubernetes' NetworkPolicy, CiliumNetworkPolicy and CiliumClusterwideNetworkPolicy.
package remit.lib.networkpolicy

import data.remit.lib.selectors

# METADATA
# description: The kinds that this package reads.
kinds := {"NetworkPolicy", "CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"}

# METADATA
# description: True if the policy belongs to no namespace, whatever its metadata says.
cluster_wide(policy) if policy.kind == "CiliumClusterwideNetworkPolicy"

# METADATA
# description: |
#   The places where a policy admits everything: {"path", "direction", "peers",
#   "except", "ports", "pods"}. Peers is a phrase. An empty set of ports or of
#   conditions on pods means all.
openings(policy) := _kubernetes_openings(policy) | _cilium_openings(policy)

# METADATA
# description: True if the opening wide admits all that the opening narrow does.
covers(wide, narrow) if {
	wide.direction == narrow.direction
	_peers_cover(wide.peers, narrow.peers)
	wide.except - narrow.except == set()
	wide.pods - narrow.pods == set()
	_ports_cover(wide.ports, narrow.ports)
}

# METADATA
# description: |
#   Where the policy keeps traffic out, as a set of {"direction", "pods"}. Pods
#   is a set of conditions on labels, and an empty one means all.
isolations(policy) := {isolation |
	some isolation in (_kubernetes_isolations(policy) | _cilium_isolations(policy))
	not _wide_open(policy, isolation)
}

# METADATA
# description: The isolations that hold in one namespace, without the conditions that only pick the namespace.
isolations_in(policy, namespace) := {{"direction": isolation.direction, "pods": isolation.pods - on_namespace} |
	some isolation in isolations(policy)
	not _on_nodes in isolation.pods
	on_namespace := {condition | some condition in isolation.pods; condition.key in _namespace_keys}
	every condition in on_namespace {
		selectors.all_hold({condition}, {condition.key: namespace})
	}
}

# METADATA
# description: The directions in which the policy keeps any traffic out.
restricted(policy) := {isolation.direction | some isolation in isolations(policy)}

# METADATA
# description: True if a set of conditions only excludes, and so selects every Pod but a few.
picks_nothing_out(conditions) if {
	every condition in conditions {
		_picks_nothing_out(condition)
	}
}

_picks_nothing_out(condition) if condition.operator in {"NotIn", "DoesNotExist"}

# Every namespace has these labels, and under Cilium every Pod.
_picks_nothing_out(condition) if {
	condition.operator == "Exists"
	condition.key in ({"kubernetes.io/metadata.name", "io.cilium.k8s.policy.cluster"} | _namespace_keys)
}

_wide_open(policy, isolation) if {
	some opening in openings(policy)
	opening.direction == isolation.direction
	opening.pods == isolation.pods
	opening.ports == set()
}

_anything := "any address"

_all_namespaces := "all namespaces"

_world := "every address outside the cluster"

_prefix := {"ingress": "from", "egress": "to"}

_peers_cover(wide, narrow) if wide in {narrow, _anything}

_peers_cover(wide, narrow) if {
	wide == _world
	narrow in {"all IPv4 addresses", "all IPv6 addresses", "any DNS name"}
}

_ports_cover(wide, _) if wide == set()

_ports_cover(wide, narrow) if {
	narrow != set()
	narrow - wide == set()
}

# 0.0.0.0/1 with 128.0.0.0/1 is 0.0.0.0/0 by another name, so a block is judged together with its fellows.
_all_addresses(cidr, fellows) := sprintf("all %s addresses", [family]) if {
	[family, share] := _block(cidr)
	share > 0
	sum([block[1] | some fellow in fellows; block := _block(fellow); block[0] == family]) > 128
}

# Gives the address family, and how many 256ths of it the block holds.
_block(cidr) := [family, bits.rsh(256, to_number(length))] if {
	is_string(cidr)
	[[_, length]] := regex.find_all_string_submatch_n(`/0*([0-7])$`, cidr, 1)
	family := {true: "IPv6", false: "IPv4"}[contains(cidr, ":")]
}

_or_empty(value) := value if {
	is_object(value)
} else := {}
