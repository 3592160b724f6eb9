# METADATA
# title: Objects have the required labels
# description: |
#   The labels are those of the object itself, not of its pod template. Whoever
#   writes an object sets them, so use them to find things and never to grant anything.
# custom:
#   id: required-labels
#   kinds: [apps/Deployment, apps/StatefulSet, apps/DaemonSet, batch/CronJob, Namespace, Service]
#   fix: Add the label under metadata.labels.
#   parameters:
#     type: object
#     properties:
#       labels:
#         description: The labels that must have a value.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [app.kubernetes.io/name]
#       patterns:
#         description: For some of those labels, a regular expression that the whole value must match.
#         type: object
#         additionalProperties: {type: string}
#         default: {}
#       kinds:
#         description: The kinds that need the labels.
#         type: array
#         items: {enum: [Deployment, StatefulSet, DaemonSet, CronJob, Namespace, Service]}
#         default: [Deployment, StatefulSet, DaemonSet, CronJob]
package remit.cluster.required_labels

violation contains {"msg": msg, "path": ["metadata", "labels", key], "fix": fix} if {
	input.review.object.kind in input.parameters.kinds
	some key in input.parameters.labels
	object.get(input.review.object, ["metadata", "labels", key], "") in {"", null}
	msg := sprintf("the label %s is missing", [key])
	fix := sprintf("Add %s, with a value, under metadata.labels.", [key])
}

violation contains {"msg": msg, "path": ["metadata", "labels", key], "fix": fix} if {
	input.review.object.kind in input.parameters.kinds
	some key, pattern in input.parameters.patterns
	value := input.review.object.metadata.labels[key]
	not value in {"", null}
	whole := sprintf("^(?:%s)$", [pattern])
	not regex.match(whole, sprintf("%v", [value]))
	msg := sprintf("the label %s is %s, which does not match %s", [key, json.marshal(value), pattern])
	fix := sprintf("Give %s a value that matches %s.", [key, pattern])
}
