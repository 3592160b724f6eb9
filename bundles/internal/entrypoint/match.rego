# A Gatekeeper Constraint's spec.match. It applies if it selects the object or the old object.
package remit.cluster_main

_passed_over(rule, view) if {
	rule.match
	every candidate in [view.review.object, view.review.oldObject] {
		_misses(rule.match, view, candidate)
	}
}

_misses(_, _, null)

_misses(match, view, _) if {
	match.source == "Original"
	view.prefix != []
}

_misses(match, view, _) if {
	match.source == "Generated"
	view.prefix == []
}

_misses(match, _, _) if {
	match.scope == "Cluster"
	_subject_ref.namespace != ""
}

_misses(match, _, _) if {
	match.scope == "Namespaced"
	_subject_ref.namespace == ""
}

_misses(match, _, _) if _excludes(match, {"cluster": null, "namespace": _namespace})

_misses(match, _, candidate) if {
	match.name
	not _named(match.name, candidate)
}

_misses(match, _, candidate) if _rejects(match.labelSelector, _labels(candidate))

_misses(match, _, candidate) if {
	_is_namespace
	_rejects(match.namespaceSelector, _labels(candidate))
}

_misses(match, _, _) if {
	_namespace_object != null
	_rejects(match.namespaceSelector, _labels(_namespace_object))
}

_named(pattern, candidate) if _any_glob([pattern], _text(candidate, ["metadata", "name"]))

_named(pattern, candidate) if {
	endswith(pattern, "*")
	_any_glob([pattern], _text(candidate, ["metadata", "generateName"]))
}

_labels(value) := value.metadata.labels if {
	is_object(value.metadata.labels)
} else := {}

_rejects(selector, labels) if {
	some key, value in selector.matchLabels
	object.get(labels, [key], null) != value
}

_rejects(selector, labels) if {
	some requirement in selector.matchExpressions
	not _meets(requirement.operator, requirement, labels)
}

_meets("In", requirement, labels) if labels[requirement.key] in requirement.values

_meets("NotIn", requirement, labels) if not object.get(labels, [requirement.key], null) in requirement.values

_meets("Exists", requirement, labels) if requirement.key in object.keys(labels)

_meets("DoesNotExist", requirement, labels) if not requirement.key in object.keys(labels)
