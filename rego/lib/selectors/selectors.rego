# METADATA
# title: Label selectors
# description: A selector has matchLabels and matchExpressions, as in a Deployment or a NetworkPolicy.
package remit.lib.selectors

# METADATA
# description: |
#   True if the selector selects something that has these labels. As in
#   Kubernetes, an empty selector selects everything and a null one nothing.
matches(selector, labels) if {
	is_object(selector)
	all_hold(conditions(selector), labels)
}

# METADATA
# description: The selector as a set of {"key", "operator", "values"}, with matchLabels written as In.
conditions(selector) := labels | expressions if {
	labels := {{"key": key, "operator": "In", "values": [value]} | some key, value in selector.matchLabels}
	expressions := {{"key": key, "operator": operator, "values": values} |
		some expression in selector.matchExpressions
		key := object.get(expression, "key", "")
		operator := object.get(expression, "operator", "")
		values := sort({value | some value in expression.values})
	}
}

# METADATA
# description: True if the labels meet every one of a set of conditions.
all_hold(required, labels) if {
	every condition in required {
		_holds(condition, labels)
	}
}

_holds(condition, labels) if {
	condition.operator == "In"
	labels[condition.key] in condition.values
}

_holds(condition, labels) if {
	condition.operator == "NotIn"
	not _has_one_of(labels, condition.key, condition.values)
}

_holds(condition, labels) if {
	condition.operator == "Exists"
	_has(labels, condition.key)
}

_holds(condition, labels) if {
	condition.operator == "DoesNotExist"
	not _has(labels, condition.key)
}

_has_one_of(labels, key, values) if labels[key] in values

_has(labels, key) if labels[key] != null
