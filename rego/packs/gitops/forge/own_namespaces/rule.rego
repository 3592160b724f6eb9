# METADATA
# title: A team changes only its own namespaces
# description: |
#   A change to an object needs the team that owns its namespace: a member approves,
#   or members made the change. What counts is where the object is rendered, not
#   which file was edited. The parameter team may change any namespace, and owns
#   the namespaces that nobody else does and all that is in no namespace.
#
#   Kubernetes' own cluster-scoped kinds are in no namespace, whatever metadata.namespace
#   says. So are kinds that start with Cluster, except Cluster itself and those of Cluster API.
#   Any other custom kind counts as in the namespace that it names, even if it is cluster-scoped.
# custom:
#   id: own-namespaces
#   fix: Leave that namespace as it is, or ask its team to approve this pull request.
#   setup:
#     owners: {payments: [payments, payments-*], search: [search]}
#   parameters:
#     type: object
#     properties:
#       owners:
#         description: Each team's namespaces, in which * stands for any text.
#         type: object
#         additionalProperties: {type: array, items: {type: string, minLength: 1}}
#         default: {}
#       team:
#         description: The team that may change everything.
#         type: string
#         minLength: 1
#         default: platform
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: false
#       bots:
#         description: The logins of bots that need no approval for a change of image tags alone.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["renovate[bot]", "dependabot[bot]"]
package remit.forge.own_namespaces

import data.remit.lib.authority
import data.remit.lib.automation
import data.remit.lib.reach

violation contains {"msg": msg, "fix": fix, "object": min(positions), "path": path, "approvers": approvers} if {
	count(input.parameters.owners) > 0
	not automation.image_update_by(input.parameters.bots)
	path := ["metadata", "namespace"]
	some namespace, positions in _changed
	owners := reach.owners(input.parameters.owners, namespace)
	approvers := array.concat(sort(owners - {input.parameters.team}), [input.parameters.team])
	not _granted_by_one(approvers)
	who := concat(" or ", approvers)
	msg := sprintf("%s, so a change to it needs the approval of the team %s", [_describe(namespace, owners), who])
	fix := sprintf("Leave it as it is, or ask a member of %s to approve this pull request.", [who])
}

_changed[reach.home(change)] contains i if some i, change in input.objects

_describe(namespace, owners) := "the object is in no namespace" if {
	namespace == ""
} else := sprintf("the namespace %s is given to no team", [namespace]) if {
	owners == set()
} else := sprintf("the namespace %s belongs to %s", [namespace, concat(" and ", owners)])

_granted_by_one(teams) if {
	some team in teams
	authority.granted(team)
}
