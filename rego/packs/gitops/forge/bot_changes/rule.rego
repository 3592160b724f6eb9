# METADATA
# title: A bot needs no approval only for image tags
# description: |
#   A pull request that a bot opened or pushed to needs a person's approval, unless
#   only bots took part, the render differs only in the tags and digests of images,
#   every changed file goes into that render, and nothing is unknown.
#
#   A bot is known by the login that the forge gives for the author and for each push.
#   A commit's author, a branch's name and a label count for nothing. The rules
#   two-people, own-namespaces and owner-approval take the same parameter bots, and let
#   the same changes through.
# custom:
#   id: bot-changes
#   fix: Ask a person to review and approve this pull request.
#   parameters:
#     type: object
#     properties:
#       bots:
#         description: The logins of bots that need no approval for a change of image tags alone.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["renovate[bot]", "dependabot[bot]"]
package remit.forge.bot_changes

import data.remit.lib.automation

violation contains object.union(_first_other_change.place, {"msg": msg}) if {
	count(input.objects) + count(input.changes) > 0
	bots := {login | some login in array.concat([input.pr.author], input.pr.pushers); _is_bot(login)}
	bots != set()
	not automation.image_update_by(input.parameters.bots)
	not _approved_by_a_person
	msg := sprintf("the bot %s took part and %s, so a person must approve", [concat(", ", bots), _first_other_change.what])
}

_approved_by_a_person if {
	some login in input.pr.approvals
	not _is_bot(login)
}

_is_bot(login) if automation.is_bot(login, input.parameters.bots)

# On GitHub, only an app's login can end like this.
_is_bot(login) if endswith(login, "[bot]")

default _first_other_change := {"what": "no image tag changes", "place": {}}

_first_other_change := {"what": "more than an image tag changes", "place": {"object": min(positions)}} if {
	positions := [i | some i, change in input.objects; not automation.retags(change)]
	positions != []
} else := {"what": "something that could not be rendered changes", "place": {"file": source.file}} if {
	source := input.unknown_sources[0]
} else := {"what": "a file that goes into no rendered object changes", "place": {"file": min(files)}} if {
	files := [file.path | some file in input.changes; not file.coverage == "judged"]
	files != []
} else := {"what": "not everyone who did is listed under bots", "place": {"object": 0}} if {
	automation.only_image_tags
}
