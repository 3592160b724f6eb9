# METADATA
# title: Containers declare CPU and memory requests and limits
# description: |
#   Without requests the scheduler overfills a node, and without limits one
#   container can starve the rest. Ephemeral containers cannot declare either.
# custom:
#   id: resources-required
#   kinds: [Pod]
#   fix: >-
#     Give every container and init container cpu and memory under both
#     resources.requests and resources.limits.
package remit.cluster.resources_required

import data.remit.lib.pods
import data.remit.lib.quantity

# One finding for each container, however many of the four it lacks.
violation contains {"msg": msg, "path": path, "fix": fix, "patch": patch} if {
	some field in {"containers", "initContainers"}
	some i, container in input.review.object.spec[field]
	missing := [[section, resource] |
		some [section, resource] in _required
		not quantity.positive(object.get(container, ["resources", section, resource], null))
	]
	missing != []

	path := array.concat(["spec", field, i, "resources"], _common_path(missing))
	msg := sprintf("%s has no %s", [
		pods.container_name(field, container),
		_either([_describe(container, section, resource) | some [section, resource] in missing]),
	])
	fix := sprintf("Add to the container's resources, with figures that suit it: %s", [_example(missing)])
	patch := _patch(container, ["spec", field, i, "resources"], missing)
}

# Kubernetes itself sets an absent request to the limit. Any other figure would be a guess.
_patch(container, path, missing) := [operation |
	some [_, resource] in missing
	limit := container.resources.limits[resource]
	operation := {"op": "add", "path": array.concat(path, ["requests", resource]), "value": limit}
] if {
	every pair in missing {
		pair[0] == "requests"
		not pair[1] in _requested(container)
	}
} else := []

_requested(container) := object.keys(container.resources.requests) if {
	is_object(container.resources.requests)
} else := set()

_required := [["requests", "cpu"], ["requests", "memory"], ["limits", "cpu"], ["limits", "memory"]]

_names := {
	"requests": {"cpu": "CPU request", "memory": "memory request"},
	"limits": {"cpu": "CPU limit", "memory": "memory limit"},
}

_figures := {"requests": {"cpu": "100m", "memory": "128Mi"}, "limits": {"cpu": "500m", "memory": "256Mi"}}

# Kubernetes takes zero for "none" and stores a null as zero, so both count as missing.
_describe(container, section, resource) := _names[section][resource] if {
	object.get(container, ["resources", section, resource], null) in {null, ""}
} else := sprintf("%s (%s is not a quantity above zero)", [
	_names[section][resource],
	json.marshal(container.resources[section][resource]),
])

_common_path(missing) := missing[0] if {
	count(missing) == 1
} else := [missing[0][0]] if {
	count({section | some [section, _] in missing}) == 1
} else := []

_either(words) := words[0] if {
	count(words) == 1
} else := sprintf("%s or %s", [concat(", ", array.slice(words, 0, count(words) - 1)), array.reverse(words)[0]])

_example(missing) := concat(", ", [sprintf("%s: {%s}", [section, concat(", ", entries)]) |
	some section in ["requests", "limits"]
	entries := [sprintf("%s: %s", [resource, _figures[section][resource]]) |
		some resource in ["cpu", "memory"]
		[section, resource] in missing
	]
	entries != []
])
