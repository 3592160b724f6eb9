package remit.GATE_main

_config := data.remit.GATE_config

# Times are compared as text in UTC, which has no last year. Saved facts call theirs "at".
_time := object.get(input, "now", object.get(input, "at", null))

_now := _utc(time.now_ns()) if _time == null

_now := _utc(time.parse_rfc3339_ns(_time)) if is_string(_time)

_now := _utc(_time) if is_number(_time)

_utc(ns) := time.format([ns, "UTC", "RFC3339"])

# A place is a cluster of remit.yaml and a namespace. Null and "" are not known.
_place(cluster, namespace) := {"cluster": found, "namespace": namespace} if {
	some found in _config.clusters
	found.name == cluster
} else := {"cluster": null, "namespace": namespace}

_excludes(selector, place) if {
	place.cluster != null
	selector.clusters
	not _any_glob(selector.clusters, place.cluster.name)
}

_excludes(selector, place) if {
	place.cluster != null
	some key, value in selector.clusterLabels
	object.get(place.cluster, ["labels", key], null) != value
}

_excludes(selector, place) if {
	place.namespace != ""
	selector.namespaces
	not _any_glob(selector.namespaces, place.namespace)
}

_excludes(selector, place) if {
	place.namespace != ""
	_any_glob(selector.excludedNamespaces, place.namespace)
}

_includes(selector, place) if {
	not _cannot_tell(selector, place)
	not _excludes(selector, place)
}

_cannot_tell(selector, place) if {
	place.cluster == null
	some key in ["clusters", "clusterLabels"]
	selector[key]
}

_cannot_tell(selector, place) if {
	place.namespace == ""
	some key in ["namespaces", "excludedNamespaces"]
	selector[key]
}

_any_glob(patterns, name) if {
	some pattern in patterns
	glob.match(pattern, ["/"], name)
}

# Later overrides win, parameter by parameter.
_setting(rule, enforcement, place) := {"enforcement": _last(enforcements), "parameters": parameters} if {
	overrides := [override | some override in rule.overrides; _includes(override, place)]
	enforcements := array.concat([enforcement], [override.enforcement | some override in overrides])
	layers := array.concat([rule.parameters], [override.parameters | some override in overrides])
	parameters := {key: _last([layer[key] | some layer in layers]) | some any_layer in layers; some key, _ in any_layer}
}

_last(list) := list[count(list) - 1]

_exempt(rule, place, ref) if {
	some exemption in _config.exemptions
	exemption.rule == rule.id
	_now < exemption.expires
	_includes(exemption, place)
	some pattern in exemption.objects
	_any_glob([pattern.kind], ref.kind)
	_any_glob([pattern.name], ref.name)
	_any_glob([object.get(pattern, "namespace", "*")], place.namespace)
}

_text(value, path) := found if {
	found := object.get(value, path, "")
	is_string(found)
} else := ""

_first(texts) := [text | some text in texts; text != ""][0] if {
	some text in texts
	text != ""
} else := ""

_ref(value) := {
	"kind": _text(value, ["kind"]),
	"namespace": _text(value, ["metadata", "namespace"]),
	"name": _text(value, ["metadata", "name"]),
}

_namespace_of(group, ref) := ref.name if {
	group == ""
	ref.kind == "Namespace"
} else := ref.namespace

_group_version(api_version) := parts if {
	parts := split(api_version, "/")
	count(parts) == 2
} else := ["", api_version]

_finding(rule, enforcement, found, prefix, ref) := {
	"rule": rule.id,
	"level": object.get({"deny": "error"}, enforcement, "warning"),
	"enforcement": enforcement,
	"message": _first([_text(violation, ["msg"]), "the rule gave a violation without a msg"]),
	"fix": _first([_text(violation, ["fix"]), rule.fix]),
	"field": _field(path),
	"path": path,
	"patch": [_operation_at(prefix, _as_object(step)) | is_array(violation.patch); some step in violation.patch],
	"object": ref,
	"details": object.get(violation, "details", {}),
} if {
	violation := _as_object(found)
	path := array.concat(prefix, [sprintf("%v", [step]) | is_array(violation.path); some step in violation.path])
}

_operation_at(prefix, step) := object.union(
	{"op": _text(step, ["op"]), "value": object.get(step, "value", null)},
	{"path": array.concat(prefix, path) | is_array(step.path); path := [sprintf("%v", [key]) | some key in step.path]; path != []},
)

_as_object(found) := found if {
	is_object(found)
} else := {"msg": found}

_field(path) := trim_prefix(concat("", [_step(step) | some step in path]), ".")

_step(step) := sprintf("[%s]", [step]) if {
	regex.match(`^[0-9]+$`, step)
} else := sprintf(".%s", [step]) if {
	regex.match(`^[A-Za-z0-9_-]+$`, step)
} else := sprintf("[%q]", [step])

# True if the rule can read the value at a path in its input.
_can_read(rule, path) if {
	some leaf in _read_sets[rule["package"]]
	_reaches(leaf, count(path))
	every i, step in array.slice(leaf, 0, count(path)) {
		step in {path[i], null, true}
	}
}

_reaches(leaf, depth) if count(leaf) >= depth

_reaches(leaf, _) if true in leaf
