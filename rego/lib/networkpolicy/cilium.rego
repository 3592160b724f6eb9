package remit.lib.networkpolicy

import data.remit.lib.selectors

# Cilium gives each Pod the name of its namespace, and that namespace's labels, as labels of its own.
_namespace_label := "io.cilium.k8s.namespace.labels."

_namespace_keys := {"io.kubernetes.pod.namespace", "io.cilium.k8s.namespace.labels.kubernetes.io/metadata.name"}

# This condition marks a policy for nodes, so that it is never taken for one that selects Pods.
_on_nodes := {"key": "reserved:host", "operator": "Exists", "values": []}

_entities := {
	"all": _anything,
	"cluster": _all_namespaces,
	"world": _world,
	"world-ipv4": "all IPv4 addresses",
	"world-ipv6": "all IPv6 addresses",
}

# A Cilium policy holds one spec, a list of them, or both.
_specs(policy) := one | several if {
	policy.kind in {"CiliumNetworkPolicy", "CiliumClusterwideNetworkPolicy"}
	one := {[["spec"], policy.spec] | is_object(policy.spec)}
	several := {[["specs", i], spec] | some i, spec in policy.specs; is_object(spec)}
} else := set()

_cilium_openings(policy) := {opening |
	some [at, spec] in _specs(policy)
	some direction, prefix in _prefix
	some i, rule in spec[direction]
	some peer in _open_peers(policy, spec[direction], rule, prefix)
	opening := object.union(peer, {
		"path": array.flatten([at, direction, i, peer.path]),
		"direction": direction,
		"ports": _cilium_ports(rule),
		"pods": _endpoints(spec),
	})
}

# Unlike in Kubernetes, a direction is isolated only if it has a rule, be it an empty one.
_cilium_isolations(policy) := {{"direction": direction, "pods": _endpoints(spec)} |
	some [_, spec] in _specs(policy)
	some direction, _ in _prefix
	some field in [direction, concat("", [direction, "Deny"])]
	some _ in spec[field]
	object.get(spec, ["enableDefaultDeny", direction], true) != false
}

_endpoints(spec) := _cilium_conditions(spec.endpointSelector) if {
	is_object(spec.endpointSelector)
} else := _cilium_conditions(object.get(spec, "nodeSelector", {})) | {_on_nodes}

# A key may start with the source of the label.
_cilium_conditions(selector) := {object.union(condition, {"key": regex.replace(condition.key, `^(k8s|any):`, "")}) |
	some condition in selectors.conditions(selector)
}

_open_peers(policy, rules, rule, prefix) := union({
	_open_entities(rule, concat("", [prefix, "Entities"])),
	_open_endpoints(policy, rule, concat("", [prefix, "Endpoints"])),
	_open_blocks(rules, rule, prefix),
	_open_names(rule),
	_open_ports(rule),
})

_open_entities(rule, field) := {{"path": [field, i], "peers": _entities[lower(entity)], "except": set()} |
	some i, entity in rule[field]
	is_string(entity)
}

_open_endpoints(policy, rule, field) := {{"path": [field, i], "peers": _all_namespaces, "except": conditions} |
	some i, selector in rule[field]
	conditions := _cilium_conditions(selector)
	_leaves_the_namespace(policy, conditions)
	picks_nothing_out(conditions)
} | {{"path": [field, i], "peers": _world, "except": set()} |
	some i, selector in rule[field]
	some condition in _cilium_conditions(selector)
	startswith(condition.key, "reserved:world")
	condition.operator in {"In", "Exists"}
}

# In a namespaced policy, a selector stays in the namespace unless it speaks of namespaces.
_leaves_the_namespace(policy, _) if cluster_wide(policy)

_leaves_the_namespace(_, conditions) if {
	some condition in conditions
	strings.any_prefix_match(condition.key, {_namespace_label, "io.kubernetes.pod.namespace", "reserved:"})
}

_open_blocks(rules, rule, prefix) := {{"path": block.path, "peers": peers, "except": block.except} |
	some block in _blocks(rule, prefix)
	peers := _all_addresses(block.cidr, {fellow.cidr | some other in rules; some fellow in _blocks(other, prefix)})
}

_blocks(rule, prefix) := plain | with_exceptions if {
	list := concat("", [prefix, "CIDR"])
	plain := {{"path": [list, i], "cidr": cidr, "except": set()} | some i, cidr in rule[list]}
	sets := concat("", [prefix, "CIDRSet"])
	with_exceptions := {{"path": [sets, i], "cidr": item.cidr, "except": except} |
		some i, item in rule[sets]
		except := {cidr | some cidr in item.except}
	}
}

_open_names(rule) := {{"path": ["toFQDNs", i], "peers": "any DNS name", "except": set()} |
	some i, name in rule.toFQDNs
	is_string(name.matchPattern)
	regex.match(`^\s*\*[*.]*\s*$`, name.matchPattern)
}

# A rule that names ports and no peers admits every peer. One that names neither admits nothing.
_open_ports(rule) := {{"path": [], "peers": _anything, "except": set()} |
	some field in {"toPorts", "icmps"}
	some _ in rule[field]
	not _names_peers(rule)
}

_names_peers(rule) if {
	some field, peers in rule
	regex.match(`^(from|to)(Endpoints|Entities|CIDR|CIDRSet|Groups|Nodes|Services|FQDNs)$`, field)
	some _ in peers
}

_cilium_ports(rule) := set() if {
	some entry in rule.toPorts
	_on_every_port(entry)
} else := ports | icmp if {
	ports := {object.union({"protocol": "ANY"}, port) | some entry in rule.toPorts; some port in _listed_ports(entry)}
	icmp := {type | some entry in rule.icmps; some type in entry.fields}
}

_listed_ports(entry) := [port | some port in entry.ports; is_object(port)]

_on_every_port(entry) if _listed_ports(entry) == []

_on_every_port(entry) if {
	some port in _listed_ports(entry)
	port.port in {"0", 0}
	object.get(port, "protocol", "ANY") == "ANY"
}
