# Values that are not known before an object is applied. A rule that depends on one is undecided.
package remit.cluster_main

_unresolved := [[sprintf("%v", [step]) | some step in path] | some path in input.unresolved]

_namespace_is_unknown if ["metadata", "namespace"] in _unresolved

_namespace_is_unknown if {
	_is_namespace
	["metadata", "name"] in _unresolved
}

_undecided(rule, setting, unknown) := object.union(_finding(rule, setting.enforcement, found, [], _subject_ref), {"undecided": true}) if {
	others := [sprintf(", nor are %d more that the rule reads", [count(unknown) - 1]) | count(unknown) > 1]
	msg := sprintf("the value of %s is not known before it is applied%s", [_field(unknown[0]), concat("", others)])
	found := {"msg": msg, "path": unknown[0]}
}

_unknown_to_match(rule, view) := [path | some path in _unresolved; _match_reads(rule.match, _in_view(path, view.prefix))]

_unknown_to_rule(rule, view) := [path | some path in _unresolved; _rule_reads(rule, _in_view(path, view.prefix))]

# The Pod of a workload has the workload's name and namespace.
_in_view(path, prefix) := array.slice(path, count(prefix), count(path)) if {
	_on_one_line(path, prefix)
} else := path if {
	path in {["metadata", "name"], ["metadata", "namespace"]}
}

# True if one path starts with the other.
_on_one_line(a, b) if array.slice(a, 0, count(b)) == array.slice(b, 0, count(a))

_rule_reads(rule, path) if _can_read(rule, array.concat(["review", "object"], path))

_rule_reads(rule, ["metadata", "name"]) if _can_read(rule, ["review", "name"])

_rule_reads(rule, ["metadata", "namespace"]) if {
	some key in ["namespace", "namespaceObject"]
	_can_read(rule, ["review", key])
}

_match_reads(match, path) if {
	array.slice(path, 0, 2) == ["metadata", "name"]
	match.name
}

_match_reads(match, path) if {
	array.slice(path, 0, 2) == ["metadata", "namespace"]
	_selects_namespaces(match)
}

_match_reads(match, ["metadata", "labels"]) if _label_keys(match.labelSelector) != set()

_match_reads(match, path) if {
	array.slice(path, 0, 2) == ["metadata", "labels"]
	path[2] in _label_keys(match.labelSelector)
}

_selects_namespaces(match) if {
	some key in ["namespaces", "excludedNamespaces"]
	match[key]
}

_selects_namespaces(match) if _label_keys(match.namespaceSelector) != set()

_label_keys(selector) := {key | some key, _ in selector.matchLabels} | {requirement.key | some requirement in selector.matchExpressions}

# A finding may be about a placeholder if it lies on the path to one, or does not say where it lies.
_may_stem_from(finding, unknown, prefix) if {
	unknown != []
	finding.path == prefix
}

_may_stem_from(finding, unknown, _) if {
	some path in unknown
	_on_one_line(path, finding.path)
}
