# METADATA
# title: What holds data is deleted only by its owner
# description: |
#   A revert does not bring back a Namespace, a volume claim, a StatefulSet or the
#   objects of a CRD. The rule counts whatever takes one out of the render, a
#   renamed Kustomization, which prunes its objects though they stay in git, and a
#   change to an immutable field under force, which deletes the object first. An
#   object that the reconciler leaves behind is not deleted.
#
#   The owner is the team that the parameter owners gives its namespace to, or else the
#   CODEOWNERS of the file that defines it, or else the parameter team.
# custom:
#   id: protected-deletions
#   fix: Keep the object, or ask its owner to approve this pull request.
#   parameters:
#     type: object
#     properties:
#       kinds:
#         description: The kinds that are guarded.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [Namespace, PersistentVolumeClaim, StatefulSet, CustomResourceDefinition]
#       owners:
#         description: Each team's namespaces, in which * stands for any text.
#         type: object
#         additionalProperties: {type: array, items: {type: string, minLength: 1}}
#         default: {}
#       team:
#         description: The team that owns what has no other owner.
#         type: string
#         minLength: 1
#         default: platform
#       requireApproval:
#         description: Demand an approval even when members of the owning team made the change.
#         type: boolean
#         default: false
package remit.forge.protected_deletions

import data.remit.lib.authority
import data.remit.lib.reach

violation contains {"msg": msg, "fix": fix, "object": i, "path": ["metadata", "name"], "approvers": approvers} if {
	some i, change in input.objects
	change.before.kind in input.parameters.kinds
	effect := _effect(change)
	some approvers in _missing(change)
	who := concat(" or ", approvers)
	msg := sprintf("%s, which needs the approval of its owner, %s", [effect, who])
	fix := sprintf("Keep it where it is, or ask %s to approve this pull request.", [who])
}

_effect(change) := "its unit is renamed, so it is deleted and made anew" if {
	change.after != null
	change.removal == "pruned"
} else := "force deletes it and makes it anew to change an immutable field" if {
	change.removal == "replaced"
} else := "it is deleted" if {
	change.removal == "pruned"
} else := "it leaves the render, and may be deleted" if {
	change.after == null
	not change.removal == "left-behind"
}

# Gives each list of owners of whom one has yet to agree.
_missing(change) := {sort(teams) | not _granted_by_one(teams)} if {
	teams := reach.owners(input.parameters.owners, reach.home(change))
	teams != set()
} else := {group.owners | some group in groups; not authority.approved_by_owners(group.owners, group.required)} if {
	groups := [group | some group in change.owner_groups; group.required > 0]
	groups != []
} else := {[input.parameters.team] | not authority.granted(input.parameters.team)}

_granted_by_one(teams) if {
	some team in teams
	authority.granted(team)
}
