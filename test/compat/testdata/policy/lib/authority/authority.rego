# METADATA
# title: Who stands behind a pull request
# description: |
#   For forge rules. Everything here comes from the forge, and nothing from the
#   author. Ask last in a rule: a team is looked up only when a rule reaches it.
package remit.lib.authority

# METADATA
# description: |
#   True if "only this team" holds: a member approved, or the author and every
#   pusher are members. With the parameter requireApproval, only the first will do.
granted(team) if {
	approved_by(team)
} else if {
	not input.parameters.requireApproval
	made_by(team)
}

# METADATA
# description: True if a member of the team gave an approval that counts.
approved_by(team) if {
	some login in input.pr.teams[team]
	login in input.pr.approvals
}

# METADATA
# description: True if the author and everyone who pushed are in the team.
made_by(team) if {
	members := input.pr.teams[team]
	input.pr.author in members
	every login in input.pr.pushers {
		login in members
	}
}

# METADATA
# description: True if at least that many different people among the owners, or in their teams, approved.
approved_by_owners(owners, required) if {
	count({login | some login in input.pr.approvals; login in owners}) >= required
} else if {
	count({login | some owner in owners; some login in _people(owner); login in input.pr.approvals}) >= required
}

_people(owner) := input.pr.teams[owner] if {
	regex.match(`/|^@@`, owner)
} else := [owner]
