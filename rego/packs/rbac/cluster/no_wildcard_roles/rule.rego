# METADATA
# title: Roles have no wildcards
# description: |
#   A * also grants whatever is added to the cluster later. An aggregated
#   ClusterRole is left alone, since Kubernetes writes its rules. The audit reports
#   built-in roles such as cluster-admin too, unless an exemption names them.
# custom:
#   id: no-wildcard-roles
#   kinds: [rbac.authorization.k8s.io/Role, rbac.authorization.k8s.io/ClusterRole]
#   fix: List the API groups, resources and verbs that are needed.
#   parameters:
#     type: object
#     properties:
#       fields:
#         description: The lists of a rule that may hold no wildcard.
#         type: array
#         items: {enum: [apiGroups, resources, verbs, nonResourceURLs]}
#         default: [apiGroups, resources, verbs, nonResourceURLs]
package remit.cluster.no_wildcard_roles

violation contains {"msg": msg, "path": ["rules", i, field, j], "fix": fix} if {
	not _aggregated
	some i, rule in input.review.object.rules
	some field, example in _examples
	field in input.parameters.fields
	some j, value in rule[field]
	regex.match(`^(\*|\*/.*|/\*)$`, sprintf("%v", [value]))
	msg := sprintf("%s holds the wildcard %s", [field, json.marshal(value)])
	fix := sprintf("List what is needed, as in %s: %s.", [field, example])
}

_aggregated if {
	input.review.object.kind == "ClusterRole"
	is_object(input.review.object.aggregationRule)
}

_examples := {
	"apiGroups": "[apps]",
	"resources": "[deployments]",
	"verbs": "[get, list, watch]",
	"nonResourceURLs": "[/metrics]",
}
