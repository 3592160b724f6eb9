# METADATA
# title: A file that has owners is approved by one of them
# description: |
#   Owners come from the target branch's CODEOWNERS. A rename needs the owners
#   of both paths, and on GitLab each section needs its own approvals.
#
#   The owners of a file also own the objects that it defines. They must approve
#   when a patch, a variable or anything else in another file changes or deletes one.
# custom:
#   id: owner-approval
#   fix: Ask one of the owners to approve this pull request. The author and those who pushed cannot.
#   parameters:
#     type: object
#     properties:
#       objectKinds:
#         description: The kinds of object that are guarded against changes from other files. A * stands for any text.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["*"]
#       bots:
#         description: The logins of bots that need no approval for a change of image tags alone.
#         type: array
#         items: {type: string, minLength: 1}
#         default: []
package remit.forge.owner_approval

import data.remit.lib.authority
import data.remit.lib.automation

violation contains {"msg": msg, "file": file.path, "approvers": group.owners} if {
	not _image_update
	some file in input.changes
	some group in _groups(file)
	count(group.owners) > 0
	not authority.approved_by_owners(group.owners, group.required)
	msg := sprintf("%s needs %s from its owners: %s", [group.path, _approvals(group.required), concat(", ", group.owners)])
}

violation contains {"msg": msg, "object": i, "approvers": group.owners} if {
	not _image_update
	some i, change in input.objects
	some group in change.owner_groups
	not [group.owners, group.required] in _asked_for_files
	some side in [change.before, change.after]
	some pattern in input.parameters.objectKinds
	glob.match(pattern, null, side.kind)
	not authority.approved_by_owners(group.owners, group.required)
	msg := sprintf("it is defined in %s and this change %s from another file, so it needs %s from its owners: %s", [
		group.path, _effect(change), _approvals(group.required),
		concat(", ", group.owners),
	])
}

_image_update if automation.image_update_by(input.parameters.bots)

# Owners who must approve a changed file are not asked again for each object.
_asked_for_files contains [group.owners, group.required] if {
	some file in input.changes
	some group in _groups(file)
}

_effect(change) := "removes it" if {
	change.after == null
} else := "defines it again" if {
	change.before == null
} else := "takes it over" if {
	change.before == change.after
	not change.unresolved
} else := "alters it"

_groups(file) := object.get(file, "owner_groups", [{"path": file.path, "owners": file.owners, "required": 1}])

_approvals(n) := "an approval" if {
	n == 1
} else := sprintf("%d approvals", [n])
