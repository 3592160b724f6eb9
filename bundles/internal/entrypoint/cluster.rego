# Input: {"review": an admission request, "cluster": a name, "now": a time}. Only review is needed.
package remit.cluster_main

violations contains _finding(rule, setting.enforcement, found, view.prefix, _subject_ref) if {
	some rule in _config.rules
	_operation in rule.check.operations
	some view in _views
	_judges(rule.check, view)
	not _excludes(rule.scope, _here)
	not _passed_over(rule, view)
	setting := _setting(rule, object.get(rule.check, "enforcement", rule.enforcement), _here)
	setting.enforcement != "off"
	not _exempt(rule, _here, _subject_ref)
	some found in _run(rule["package"], {"review": _shown_to(rule, view.review), "parameters": setting.parameters})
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

_here := _place(_text(input, ["cluster"]), _namespace)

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

# Gatekeeper shows a template the object that is being deleted.
_shown_to(rule, review) := _with(review, {"object": review.oldObject}) if {
	rule.template
	review.operation == "DELETE"
} else := review

_judges(stage, view) if {
	view.prefix != []
	stage.workloads
}

_judges(stage, view) if {
	view.prefix == []
	some kind in stage.kinds
	kind.group in {"*", _kind.group}
	kind.kind in {"*", _kind.kind}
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
