# METADATA
# title: A file that has owners is approved by one of them
# description: |
#   Owners come from the target branch's CODEOWNERS. A rename needs the owners
#   of both paths, and on GitLab each section needs its own approvals.
# custom:
#   id: owner-approval
#   fix: Ask one of the owners to approve this pull request. The author and those who pushed cannot.
package remit.forge.owner_approval

import data.remit.lib.authority

violation contains {"msg": msg, "file": file.path, "approvers": group.owners} if {
	some file in input.changes
	some group in _groups(file)
	count(group.owners) > 0
	not authority.approved_by_owners(group.owners, group.required)
	msg := sprintf("%s needs %s from its owners: %s", [group.path, _approvals(group.required), concat(", ", group.owners)])
}

_groups(file) := object.get(file, "owner_groups", [{"path": file.path, "owners": file.owners, "required": 1}])

_approvals(n) := "an approval" if {
	n == 1
} else := sprintf("%d approvals", [n])
