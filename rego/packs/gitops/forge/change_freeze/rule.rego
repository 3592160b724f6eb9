# METADATA
# title: Nothing is deployed during a freeze
# description: |
#   During a freeze, a change to an object or an unknown source needs the approval
#   of the team. A change that alters nothing in the clusters is free.
#
#   The time is that of the check, not of the merge. A pull request that passed before
#   the freeze keeps its status, so check open ones again when a freeze starts and ends.
# custom:
#   id: change-freeze
#   fix: Wait until the freeze ends, or ask the team to approve this pull request.
#   setup:
#     timeZone: Europe/Berlin
#     periods: [{from: "2030-12-20", until: "2031-01-02", reason: the holidays}]
#     weekly: [{from: "Fri 16:00", until: "Mon 08:00"}]
#   parameters:
#     type: object
#     properties:
#       periods:
#         description: >-
#           Freezes with a from, an until and perhaps a reason. Each end is a date, which is
#           included, or a date and a time such as 2030-12-20T16:00.
#         type: array
#         default: []
#         items:
#           type: object
#           required: [from, until]
#           additionalProperties: false
#           properties:
#             from: &moment
#               type: string
#               pattern: '^\d{4}-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])([T ]([01]\d|2[0-3]):[0-5]\d)?$'
#             until: *moment
#             reason: {type: string}
#       weekly:
#         description: Windows with a from, an until and perhaps a reason. Each end is written like Fri 16:00.
#         type: array
#         default: []
#         items:
#           type: object
#           required: [from, until]
#           additionalProperties: false
#           properties:
#             from: &weekly
#               type: string
#               pattern: '^(Mon|Tue|Wed|Thu|Fri|Sat|Sun) (([01]\d|2[0-3]):[0-5]\d|24:00)$'
#             until: *weekly
#             reason: {type: string}
#       timeZone:
#         description: The IANA time zone of those dates and times.
#         type: string
#         pattern: '^(UTC|[A-Za-z]+(/[\w+-]+)+)$'
#         default: UTC
#       team:
#         description: The team whose approval lifts the freeze for a pull request.
#         type: string
#         minLength: 1
#         default: platform
#       clusters:
#         description: The clusters that freeze. What is tied to no cluster always does. A * stands for any text.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["*"]
#       branches:
#         description: The target branches that freeze.
#         type: array
#         items: {type: string, minLength: 1}
#         default: ["*"]
package remit.forge.change_freeze

import data.remit.lib.authority
import data.remit.lib.reach

violation contains object.union(place, {"msg": msg, "fix": fix, "approvers": [team]}) if {
	_in_force != set()
	reach.matches(input.parameters.branches, input.pr.target)
	place := reach.first_change(input.parameters.clusters)
	team := input.parameters.team
	not authority.approved_by(team)
	some freeze in _in_force
	msg := sprintf("changes are frozen from %s until %s (%s)%s, unless the team %s approves", [
		freeze.from, freeze.until, input.parameters.timeZone,
		concat("", [sprintf(" for %s", [freeze.reason]) | freeze.reason]), team,
	])
	fix := sprintf("Run the check again after the freeze, or ask a member of %s to approve this pull request.", [team])
}

# A period that could never hold is a slip, and must not read as "no freeze".
violation contains {"msg": msg, "fix": "Correct the parameter periods in the policy's remit.yaml."} if {
	some period in input.parameters.periods
	_moment(period.until, "24:00") <= _moment(period.from, "00:00")
	msg := sprintf("the freeze from %s until %s ends before it starts", [period.from, period.until])
}

# Times are compared as the zone's clocks show them, so a freeze follows daylight saving.
_in_force contains period if {
	some period in input.parameters.periods
	now := _local("2006-01-02T15:04")
	now >= _moment(period.from, "00:00")
	now < _moment(period.until, "24:00")
}

_in_force contains window if {
	some window in input.parameters.weekly
	_within(_in_week(_local("Mon 15:04")), _in_week(window.from), _in_week(window.until))
}

_local(layout) := time.format([time.parse_rfc3339_ns(input.now), input.parameters.timeZone, layout])

_moment(text, time_of_day) := concat("T", [text, time_of_day]) if {
	count(text) == count("2006-01-02")
} else := replace(text, " ", "T")

_in_week(text) := [indexof("MonTueWedThuFriSatSun", substring(text, 0, 3)), substring(text, 4, 5)]

_within(now, start, end) if {
	now >= start
	now < end
}

# This window runs over the end of the week.
_within(now, start, end) if {
	end <= start
	true in {now >= start, now < end}
}
