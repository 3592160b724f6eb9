package remit.lib.changes

# METADATA
# description: |
#   The object before the change, or {} if it is new. Unlike a null, it can be
#   given to object.get, so that a comparison with it is never undefined.
before(change) := change.before if {
	is_object(change.before)
} else := {}

# METADATA
# description: The object after the change, or {} if it is deleted.
after(change) := change.after if {
	is_object(change.after)
} else := {}

# METADATA
# description: The object after the change or, if it is deleted, before it.
subject(change) := change.after if {
	is_object(change.after)
} else := before(change)

# METADATA
# description: The namespace that holds the object. A Namespace is in itself, and a cluster-scoped object in "".
home(change) := object.get(subject(change), ["metadata", "name"], "") if {
	is_a(subject(change), "", "Namespace")
} else := object.get(subject(change), ["metadata", "namespace"], "")

# METADATA
# description: True if an object is of that API group and kind. The core group is "".
is_a(resource, group, kind) if {
	resource.kind == kind
	regex.replace(object.get(resource, "apiVersion", ""), `/?[^/]*$`, "") == group
}

# METADATA
# description: True if the value at a path differs before and after. Absent and null are the same.
differs(change, path) if object.get(before(change), path, null) != object.get(after(change), path, null)

# METADATA
# description: |
#   The paths of the values that the change adds, alters or removes. A path ends at
#   a scalar, an empty list or an empty map, and list positions in it are numbers.
changed_paths(change) := {path | some [path, _] in ((old - new) | (new - old))} if {
	old := _leaves(before(change))
	new := _leaves(after(change))
}

_leaves(resource) := {[path, value] |
	walk(resource, [path, value])
	path != []
	_is_leaf(value)
}

_is_leaf(value) if type_name(value) in {"string", "number", "boolean"}

_is_leaf(value) if {
	type_name(value) in {"object", "array"}
	count(value) == 0
}
