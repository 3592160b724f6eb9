# Input: {"review": an admission request, "cluster": a name, "now": a time, "stage": check, admission or audit,
# "unresolved": the paths in the object whose values are not known}. Only review is needed.
package remit.cluster_main

violations contains finding if {
	some rule in _config.rules
	stage := rule[_stage]
	_operation in stage.operations
	some view in _views
	_takes_in(rule, stage, view)
	not _excludes(rule.scope, _here)
	not _excludes(stage, _here)
	own := _setting(rule, object.get(stage, "enforcement", rule.enforcement), _here)
	setting := _with(own, object.filter(object.get(view, "expansion", {}), ["enforcement"]))
	{own.enforcement, setting.enforcement} & _silent == set()
	not _exempt(rule, _here, _subject_ref)
	some finding in _judgement(rule, setting, view)
}

_judgement(rule, setting, view) := {_finding(rule, setting.enforcement, view.fault, view.prefix, _subject_ref)} if {
	view.fault
} else := {_undecided(rule, setting, unknown)} if {
	in_match := _unknown_to_match(rule, view)
	in_match != []
	unknown := array.concat(in_match, [path | some path in _unknown_to_rule(rule, view); not path in in_match])
} else := set() if {
	_passed_over(rule, view)
} else := certain | {_undecided(rule, setting, unknown) | unknown != []} if {
	unknown := _unknown_to_rule(rule, view)
	certain := {finding |
		some found in _run(rule["package"], {"review": _shown_to(rule, _as_requested(view.review)), "parameters": setting.parameters})
		finding := _implied(_finding(rule, setting.enforcement, found, view.prefix, _subject_ref), view)
		not _may_stem_from(finding, unknown, view.prefix)
	}
}

# Only an admission request has an operation, so an object without one is judged as remit check judges it.
_stage := input.stage if {
	input.stage
} else := "admission" if {
	_text(_request, ["operation"]) != ""
} else := "check"

# A caller that names no stage is also told of what a rule only audits.
_silent := {"off"} | {"audit" | input.stage == "admission"}

violations contains _finding({"id": "remit", "fix": fix}, "deny", msg, [], _ref({})) if {
	not _stage in {"check", "admission", "audit"}
	msg := sprintf("%v is not a stage", [_stage])
	fix := "Set input.stage to check, admission or audit, or leave it out."
}

# A query that was given nothing to judge must not read as a pass.
violations contains _finding({"id": "remit", "fix": fix}, "deny", "the input holds no object", [], _ref({})) if {
	_subject == null
	fix := `Send {"input": {"review": {"object": OBJECT}}}.`
}

_request := input.review if {
	is_object(input.review)
} else := {}

_object := _anonymous(object.get(_request, "object", null))

_old_object := _anonymous(object.get(_request, "oldObject", null))

_subject := _object if {
	_object != null
} else := _old_object

_anonymous(value) := json.remove(value, [["metadata", "managedFields"]]) if {
	is_object(value)
} else := null

_operation := _first([_text(_request, ["operation"]), "CREATE"])

_kind := {"group": _text(_request.kind, ["group"]), "version": _text(_request.kind, ["version"]), "kind": _request.kind.kind} if {
	_request.kind.kind != ""
} else := {"group": parts[0], "version": parts[1], "kind": _text(_subject, ["kind"])} if {
	parts := _group_version(_text(_subject, ["apiVersion"]))
}

_is_namespace if [_kind.group, _kind.kind] == ["", "Namespace"]

_name := _first([_text(_request, ["name"]), _ref(_subject).name])

_namespace := _name if {
	_is_namespace
} else := _first([_text(_request, ["namespace"]), _ref(_subject).namespace])

_subject_ref := {"kind": _kind.kind, "namespace": "", "name": _name} if {
	_is_namespace
} else := {"kind": _kind.kind, "namespace": _namespace, "name": _name}

_here := _place(_text(input, ["cluster"]), "") if {
	_namespace_is_unknown
} else := _place(_text(input, ["cluster"]), _namespace)

_namespace_object := null if {
	_subject_ref.namespace == ""
} else := _anonymous(_request.namespaceObject) if {
	is_object(_request.namespaceObject)
} else := _anonymous(stored) if {
	stored := data.inventory.cluster.v1.Namespace[_namespace]
} else := null

# Only what is listed here reaches a rule.
_review := object.union(
	{"object": _object, "oldObject": _old_object, "operation": _operation, "kind": _kind},
	{key: value |
		some key, value in {
			"name": _name,
			"namespace": _namespace,
			"namespaceObject": _namespace_object,
			"subResource": _text(_request, ["subResource"]),
		}
		not value in {"", null}
	},
)

_views contains {"review": _review, "prefix": []} if _subject != null

_views contains {"review": review, "prefix": path} if {
	path := _template_paths[concat("/", [_kind.group, _kind.kind])]
	_pod(_subject, path) != null
	review := _with(_review, {
		"object": _pod(_object, path),
		"oldObject": _pod(_old_object, path),
		"kind": {"group": "", "version": "v1", "kind": "Pod"},
	})
}

_pod(workload, path) := _anonymous(_with(object.filter(template, ["spec"]), {"apiVersion": "v1", "kind": "Pod", "metadata": metadata})) if {
	is_object(workload)
	template := object.get(workload, path, null)
	is_object(template)
	metadata := _with(_metadata(template), object.filter(_metadata(workload), ["name", "namespace"]))
} else := null

_metadata(value) := value.metadata if {
	is_object(value.metadata)
} else := {}

# Unlike object.union, this replaces a value whole.
_with(base, changes) := object.union(object.remove(base, changes), changes)

_as_requested(review) := _with(review, {requested: review[key] | some key, requested in {"kind": "requestKind", "subResource": "requestSubResource"}})

# Gatekeeper shows a template the object that is being deleted.
_shown_to(rule, review) := _with(review, {"object": review.oldObject}) if {
	rule.template
	review.operation == "DELETE"
} else := review

_takes_in(_, stage, view) if {
	view.prefix == []
	_judges(stage, _kind)
}

_takes_in(_, stage, view) if {
	view.prefix != []
	not view.expansion
	stage.workloads
}

_judges(stage, object_kind) if {
	some kind in stage.kinds
	kind.group in {"*", object_kind.group}
	kind.kind in {"*", object_kind.kind}
}

_inventory := {part: value |
	some part, value in {
		"cluster": _anonymous_kinds(_stored_cluster),
		"namespace": {name: _anonymous_kinds(versions) | some name, versions in data.inventory.namespace},
	}
	value != {}
}

default _stored_cluster := {}

_stored_cluster := data.inventory.cluster

_anonymous_kinds(versions) := {version: {kind: {name: _anonymous(value) | some name, value in objects} |
	some kind, objects in kinds
} |
	some version, kinds in versions
}
