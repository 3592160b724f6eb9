# METADATA
# title: Two people stand behind every change to production
# description: |
#   The author is one of them, and the others approve. Somebody who pushed to the
#   pull request cannot approve it, and a bot is nobody. A change reaches production
#   if it alters an object or an unknown source in one of the clusters, or one that
#   is tied to no cluster. Where production is a set of namespaces, give the rule a scope.
#
#   The default clusters match only names such as prod. A cluster with another name,
#   such as fleet or home, is not guarded until you list it.
# custom:
#   id: two-people
#   fix: Ask somebody who has not pushed to this pull request to approve it.
#   setup:
#     clusters: [production, fleet]
#   parameters:
#     type: object
#     properties:
#       people:
#         description: How many people are needed, the author included.
#         type: integer
#         minimum: 1
#         default: 2
#       clusters:
#         description: The production clusters, named as remit render names them. A * stands for any text.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [prod, production, prod-*, production-*, "*-prod", "*-production", "*/prod", "*/production"]
#       branches:
#         description: The target branches for which the rule holds.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["*"]
#       bots:
#         description: The logins of bots that need no approval for a change of image tags alone.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["renovate[bot]", "dependabot[bot]"]
package remit.forge.two_people

import data.remit.lib.automation
import data.remit.lib.reach

violation contains object.union(_place, {"msg": msg, "fix": fix}) if {
	reach.matches(input.parameters.branches, input.pr.target)
	not automation.image_update_by(input.parameters.bots)
	_place
	people := {login |
		some login in array.concat([input.pr.author], input.pr.approvals)
		not automation.is_bot(login, input.parameters.bots)
		not endswith(login, "[bot]")
	}
	missing := input.parameters.people - count(people)
	missing > 0
	msg := sprintf("a change to production needs %d people, and this one has %d", [input.parameters.people, count(people)])
	fix := sprintf("Get %s from somebody who has not pushed to this pull request.", [_approvals(missing)])
}

_place := reach.first_change(input.parameters.clusters)

_approvals(n) := "one more approval" if {
	n == 1
} else := sprintf("%d more approvals, each", [n])
