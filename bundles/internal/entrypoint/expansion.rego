# What Gatekeeper's ExpansionTemplates generate from the object. Only Constraints judge it.
package remit.cluster_main

_views contains object.union({"review": review, "prefix": expansion.path, "expansion": expansion}, _fault(expansion)) if {
	some expansion in _config.expansions
	_object != null
	_group_version(expansion.from.apiVersion) == [_kind.group, _kind.version]
	expansion.from.kind == _kind.kind
	[group, version] := _group_version(expansion.to.apiVersion)
	review := _with(_review, {
		"object": _generated(expansion),
		"oldObject": null,
		"operation": "CREATE",
		"name": concat("", [lower(_name), expansion.to.suffix]),
		"kind": {"group": group, "version": version, "kind": expansion.to.kind},
	})
}

_fault(expansion) := {} if {
	is_object(object.get(_object, expansion.path, null))
} else := {"fault": sprintf("%s cannot expand the object, which has no %s", [expansion.by, concat(".", expansion.path)])}

_generated(expansion) := _anonymous(_with(source, {"apiVersion": expansion.to.apiVersion, "kind": expansion.to.kind, "metadata": metadata})) if {
	source := object.get(_object, expansion.path, null)
	is_object(source)
	owner := {"apiVersion": expansion.owner.apiVersion, "kind": expansion.owner.kind, "name": concat("", [_name, expansion.owner.suffix]), "uid": ""}
	metadata := object.union_n([
		_metadata(source),
		{"name": concat("", [lower(_name), expansion.to.suffix])},
		{"namespace": _subject_ref.namespace | _subject_ref.namespace != ""},
		{"ownerReferences": array.concat([other | some other in source.metadata.ownerReferences], [owner]) | _name != ""},
	])
} else := null

_takes_in(rule, stage, view) if {
	rule.template
	view.expansion
	_judges(stage, view.review.kind)
	not _judged_as_template(stage, view.review.kind)
}

_judged_as_template(stage, kind) if {
	stage.workloads
	[kind.group, kind.kind] == ["", "Pod"]
	_template_paths[concat("/", [_kind.group, _kind.kind])]
}

_implied(finding, view) := _with(finding, {"message": sprintf("[Implied by %s] %s", [view.expansion.by, finding.message])}) if {
	view.expansion
} else := finding
