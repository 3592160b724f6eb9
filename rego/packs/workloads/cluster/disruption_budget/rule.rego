# METADATA
# title: Replicated workloads have a disruption budget that allows an eviction
# description: |
#   With no PodDisruptionBudget, draining nodes can take every replica down at
#   once. With one that allows no eviction, or with two for the same Pods, no node
#   that holds them can be drained. A workload that has an autoscaler counts as
#   having that autoscaler's minReplicas.
#
#   A reconciler may apply a workload before its budget. So the cluster refuses only
#   a budget that can never allow an eviction, and the audit reports the rest.
# custom:
#   id: disruption-budget
#   kinds: [apps/Deployment, apps/StatefulSet, policy/PodDisruptionBudget]
#   fix: "Give the workload's Pods one PodDisruptionBudget, with maxUnavailable: 1."
#   admission:
#     kinds: [policy/PodDisruptionBudget]
#   audit:
#     grace: 10m
#   parameters:
#     type: object
#     properties:
#       minReplicas:
#         description: A workload with at least this many replicas needs a budget.
#         type: integer
#         minimum: 1
#         default: 2
package remit.cluster.disruption_budget

import data.remit.lib.selectors

violation contains {"msg": "the budget never allows an eviction", "path": path, "fix": fix} if {
	input.review.object.kind == "PodDisruptionBudget"
	path := _never_allows(object.get(input.review.object, "spec", {}))
	fix := "Set maxUnavailable: 1, and no minAvailable."
}

violation contains {"msg": msg, "path": ["spec", "replicas"], "fix": fix} if {
	_replicas(_workload) >= input.parameters.minReplicas
	count(_budgets) == 0
	msg := sprintf("no PodDisruptionBudget covers its %d replicas", [_replicas(_workload)])
	fix := sprintf(
		"Add one beside it: {apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: %s, spec: %s}",
		[
			json.marshal(object.filter(_workload.metadata, ["name", "namespace"])),
			json.marshal({"maxUnavailable": 1, "selector": object.get(_workload, ["spec", "selector"], {})}),
		],
	)
}

violation contains {"msg": msg, "path": ["spec", "template", "metadata", "labels"], "fix": fix} if {
	count(_budgets) > 1
	names := concat(" and ", object.keys(_budgets))
	msg := sprintf("the budgets %s cover the same Pods, and Kubernetes evicts no Pod that has several", [names])
	fix := "Narrow their selectors, or delete all but one."
}

violation contains {"msg": msg, "path": ["spec", "replicas"], "fix": fix} if {
	_replicas(_workload) > 0
	some name, budget in _budgets
	not _never_allows(budget.spec)
	others := [_replicas(other) | some other in _other_workloads; _covers(budget, other)]
	total := _replicas(_workload) + sum(others)
	_pods(budget.spec.minAvailable, total) >= total
	msg := sprintf(
		"the budget %s has minAvailable %v and covers %d in all, so it allows no eviction",
		[name, budget.spec.minAvailable, total],
	)
	fix := sprintf("Add a replica, or give %s maxUnavailable: 1 in place of minAvailable.", [name])
}

_workload := input.review.object if input.review.object.kind in {"Deployment", "StatefulSet"}

# The inventory files an object that names no namespace with the cluster-scoped ones.
_neighbours := data.inventory.namespace[input.review.namespace] if {
	input.review.namespace != ""
} else := data.inventory.cluster

_budgets[name] := budget if {
	some name, budget in _neighbours["policy/v1"].PodDisruptionBudget
	_covers(budget, _workload)
}

_other_workloads contains other if {
	some kind in ["Deployment", "StatefulSet"]
	some name, other in _neighbours["apps/v1"][kind]
	[kind, name] != [_workload.kind, _workload.metadata.name]
}

_covers(budget, workload) if {
	selectors.matches(budget.spec.selector, object.get(workload, ["spec", "template", "metadata", "labels"], {}))
}

_replicas(workload) := min(floors) if {
	floors := [_count_or_one(object.get(autoscaler.spec, "minReplicas", 1)) |
		some version in ["autoscaling/v1", "autoscaling/v2"]
		some autoscaler in _neighbours[version].HorizontalPodAutoscaler
		autoscaler.spec.scaleTargetRef.kind == workload.kind
		autoscaler.spec.scaleTargetRef.name == workload.metadata.name
	]
	floors != []
} else := _count_or_one(object.get(workload, ["spec", "replicas"], 1))

_count_or_one(value) := value if {
	is_number(value)
} else := 1

# Gives the field that is at fault. A budget with neither field allows nothing.
_never_allows(spec) := ["spec", "maxUnavailable"] if {
	spec.maxUnavailable in {0, "0%"}
} else := ["spec", "minAvailable"] if {
	spec.minAvailable == "100%"
} else := ["spec"] if {
	[value | some field in ["minAvailable", "maxUnavailable"]; value := spec[field]; value != null] == []
}

# Kubernetes rounds a percentage up.
_pods(amount, _) := amount if is_number(amount)

_pods(amount, total) := ceil((to_number(trim_suffix(amount, "%")) * total) / 100) if {
	is_string(amount)
	regex.match(`^[1-9][0-9]*%$`, amount)
}
