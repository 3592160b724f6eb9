# METADATA
# title: Only one team raises a namespace's memory above the ceiling
# description: |
#   Covers ResourceQuota and LimitRange. Removing a limit counts as raising it,
#   and so does a new namespace without a memory quota. Lowering a figure, or
#   editing something else in an object that is already above the ceiling, is free.
# custom:
#   id: memory-ceiling
#   fix: Keep the memory limit at the ceiling or below, or ask the team to approve this pull request.
#   parameters:
#     type: object
#     properties:
#       ceiling:
#         description: The most memory that anyone may grant, as a Kubernetes quantity.
#         type: [string, number]
#         pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$'
#         minimum: 0
#         default: 32Gi
#       team:
#         description: The team that may go above it.
#         type: string
#         minLength: 1
#         default: platform
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: false
#       requireQuota:
#         description: A new or renamed namespace needs a memory quota that holds for all its Pods.
#         type: boolean
#         default: true
#       quotaKeys:
#         description: The keys of a ResourceQuota of which a new namespace needs one.
#         type: array
#         minItems: 1
#         items: {enum: [limits.memory, requests.memory]}
#         default: [limits.memory, requests.memory]
package remit.forge.memory_ceiling

import data.remit.lib.authority
import data.remit.lib.changes
import data.remit.lib.memory
import data.remit.lib.quantity

violation contains {"msg": msg, "fix": fix, "object": i, "path": problem.path, "approvers": [team]} if {
	some i, change in input.objects
	some kind in {"ResourceQuota", "LimitRange"}
	changes.is_kind(change, kind)
	some problem in ((_raised(change) | _removed(change)) | _unresolved(change))
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("%s, which needs the approval of the team %s", [problem.what, team])
	fix := sprintf(
		"Set a limit of %v or less, or ask a member of %s to approve this pull request.",
		[input.parameters.ceiling, team],
	)
}

violation contains {"msg": msg, "fix": fix, "object": i, "path": ["metadata", "name"], "approvers": [team]} if {
	input.parameters.requireQuota
	some i, change in input.objects
	change.after.kind == "Namespace"
	name := change.after.metadata.name
	input.namespaces[change.cluster][name].created == true
	not _bounded(change.cluster, name)
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("the new namespace has %s, which needs the approval of the team %s", [
		_describe_quota(change.cluster, name),
		team,
	])
	fix := concat("", [
		sprintf("Add a quota of %v or less, such as ", [input.parameters.ceiling]),
		sprintf("{apiVersion: v1, kind: ResourceQuota, metadata: {name: memory, namespace: %s}, ", [json.marshal(name)]),
		sprintf("spec: {hard: {%s: %v}}}, ", [input.parameters.quotaKeys[0], input.parameters.ceiling]),
		sprintf("or ask a member of %s to approve this pull request.", [team]),
	])
}

_bounded(cluster, namespace) if set() in _quota_scopes(cluster, namespace)

# Every Pod is in one of these two scopes.
_bounded(cluster, namespace) if {{"Terminating"}, {"NotTerminating"}} - _quota_scopes(cluster, namespace) == set()

# The size of a quota is for _raised to judge.
_quota_scopes(cluster, namespace) := {figure.scope |
	some policy in changes.policies(cluster, namespace)
	policy.kind == "ResourceQuota"
	some figure in _figures(policy)
	figure.name in input.parameters.quotaKeys
}

_describe_quota(cluster, namespace) := sprintf("no quota on %s", [concat(" or ", input.parameters.quotaKeys)]) if {
	_quota_scopes(cluster, namespace) == set()
} else := "a memory quota whose scope leaves some Pods unlimited"

_raised(change) := {{"path": figure.path, "what": _describe(figure.value)} |
	some figure in _figures(change.after)
	not _at_most(figure.value, input.parameters.ceiling)
	not _had_as_much(change, figure)
}

_describe(value) := sprintf("memory is raised to %v, above the ceiling of %v", [value, input.parameters.ceiling]) if {
	quantity.valid(value)
} else := sprintf("memory is set to %v, whose size is not known", [value])

_had_as_much(change, figure) if {
	# The same placeholder may now stand for more.
	not [sprintf("%v", [step]) | some step in figure.path] in changes.unresolved(change)
	some previous in changes.predecessors(change)
	some old in _figures(previous)
	old.name == figure.name
	_at_most(figure.value, old.value)
}

_removed(change) := {{"path": old.path, "what": _describe_removal(replacement, old)} |
	some replacement in changes.replacements(change)
	not changes.namespace_goes(replacement)
	some old in _figures(replacement.before)
	old.is_limit
	not _still_limited(replacement, old)
}

_describe_removal(change, old) := sprintf("the limit of %v on %s %s", [old.value, old.name, _fate(change)])

_fate(change) := "leaves git and stays in the cluster, where nothing would restore it" if {
	change.removal == "left-behind"
} else := "may be removed, since it is not known whether the reconciler will delete it" if {
	change.removal == "unknown"
} else := "is removed or applies to fewer pods"

# The size of the object's own new figure is for _raised to judge.
_still_limited(change, old) if {
	some figure in _figures(change.after)
	_replaces(figure, old)
}

_still_limited(change, old) if {
	some policy in changes.successors(change)
	some figure in _figures(policy)
	_replaces(figure, old)
	some bound in [input.parameters.ceiling, old.value]
	_at_most(figure.value, bound)
}

_replaces(figure, old) if {
	figure.name == old.name
	figure.scope in {old.scope, set()}
}

# A figure that is unresolved is no quantity, so _raised has it. This is for what could hide whole figures.
_unresolved(change) := {{"path": path, "what": "a value that cannot be resolved may hold a memory limit"} |
	some path in changes.unresolved(change)
	regex.match(`^spec(/hard|/scopes|/scopeSelector(/\w+)?|/limits(/\d+(/\w+)?)?)?$`, concat("/", path))
}

_at_most(a, b) if a == b

_at_most(a, b) if quantity.nanos(a) <= quantity.nanos(b)

# Names each figure by what it governs, since a position in a list can change.
_figures(resource) := {object.union(setting, _meaning(resource, setting.path)) |
	some setting in memory.settings(resource)
	not "maxLimitRequestRatio" in setting.path
}

_meaning(resource, ["spec", "hard", key]) := {
	"name": regex.replace(key, `^(memory|hugepages-.+)$`, "requests.$1"),
	"is_limit": true,
	"scope": scopes | expressions,
} if {
	scopes := {scope | some scope in resource.spec.scopes}
	expressions := {expression | some expression in resource.spec.scopeSelector.matchExpressions}
}

_meaning(resource, ["spec", "limits", i, field, key]) := {
	"name": sprintf("%s %s per %v", [field, key, object.get(resource.spec.limits[i], "type", "Container")]),
	"is_limit": field == "max",
	"scope": set(),
}
