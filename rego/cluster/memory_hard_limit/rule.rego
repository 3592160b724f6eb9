# METADATA
# title: No quota or limit range grants more memory than the cap
# description: |
#   The cap holds whoever asks, so the cluster can enforce it. Who may go above
#   a lower, everyday ceiling is a question for a forge rule.
# custom:
#   id: memory-hard-limit
#   kinds: [ResourceQuota, LimitRange]
#   fix: Lower the figure to the cap or less, or split the work across namespaces.
#   parameters:
#     type: object
#     properties:
#       cap:
#         description: The most memory that one figure may grant, as a Kubernetes quantity.
#         type: [string, number]
#         pattern: '^[0-9]+(\.[0-9]+)?([KMGTPE]i|[kMGTPE]|[eE][0-9]{1,2})?$'
#         minimum: 0
#         default: 1Ti
package remit.cluster.memory_hard_limit

import data.remit.lib.memory
import data.remit.lib.quantity

violation contains {"msg": msg, "path": setting.path, "fix": fix, "patch": patch} if {
	some setting in memory.settings(input.review.object)
	quantity.valid(setting.value)
	not _within_cap(setting.value)
	msg := sprintf("%v of memory is above the hard cap of %v", [setting.value, input.parameters.cap])
	fix := sprintf(
		"Lower it to %v or less, or split the work across namespaces. No approval lifts this cap.",
		[input.parameters.cap],
	)
	patch := [{"op": "replace", "path": setting.path, "value": input.parameters.cap}]
}

violation contains {"msg": msg, "path": setting.path, "fix": fix} if {
	some setting in memory.settings(input.review.object)
	not quantity.valid(setting.value)
	msg := sprintf("%s is not a quantity, so it cannot be compared with the memory cap", [json.marshal(setting.value)])
	fix := "Write a number and a unit with no space and no B, such as 512Mi, 16Gi or 2G."
}

_within_cap(value) if quantity.nanos(value) <= quantity.nanos(input.parameters.cap)
