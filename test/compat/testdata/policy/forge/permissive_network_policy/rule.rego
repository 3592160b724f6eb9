# METADATA
# title: Only one team opens a namespace's network to everything
# description: |
#   Covers adding or widening a NetworkPolicy rule that admits any address, all
#   namespaces, 0.0.0.0/0 or ::/0, and taking the last restricting policy from a
#   namespace that stays. Narrowing such a rule is free.
# custom:
#   id: permissive-network-policy
#   fix: Name the peers that need access, or ask the team to approve this pull request.
#   parameters:
#     type: object
#     properties:
#       team:
#         description: The team that may open the network.
#         type: string
#         minLength: 1
#         default: networking
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: false
#       keepCoverage:
#         description: What remains must restrict the same directions, and all pods if the old policy did.
#         type: boolean
#         default: false
package remit.forge.permissive_network_policy

import data.remit.lib.authority
import data.remit.lib.changes
import data.remit.lib.networkpolicy

violation contains {"msg": msg, "fix": fix, "object": i, "path": problem.path, "approvers": [team]} if {
	some i, change in input.objects
	changes.is_kind(change, "NetworkPolicy")
	some problem in _problems(change)
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("%s, which needs the approval of the team %s", [problem.what, team])
	fix := sprintf("%s, or ask a member of %s to approve this pull request.", [problem.instead, team])
}

# Opening the last policy up also stops it restricting. That is one problem, not two.
_problems(change) := found if {
	found := _widened(change) | _unresolved(change)
	found != set()
} else := _unguarded(change)

_widened(change) := {{"path": opening.path, "what": what, "instead": "Name the peers that need access"} |
	some opening in networkpolicy.openings(change.after)
	not _was_open(change, opening)
	what := sprintf(
		"the policy admits traffic %s %s",
		[{"ingress": "from", "egress": "to"}[opening.direction], opening.peers],
	)
}

_was_open(change, opening) if {
	some previous in changes.predecessors(change)
	some old in networkpolicy.openings(previous)
	networkpolicy.covers(old, opening)
}

_unresolved(change) := {{"path": path, "what": what, "instead": "Write the value out"} |
	what := "a value that cannot be resolved may admit everything"
	some path in changes.unresolved(change)
	not _narrows_whatever_it_is(change, path)
}

_narrows_whatever_it_is(change, path) if {
	networkpolicy.openings(change.after) == set()
	regex.match(`/(matchLabels/.+|ports/\d+/\w+)$`, concat("/", path))
}

_unguarded(change) := {{"path": [], "what": what, "instead": "Keep a policy that restricts it"} |
	not changes.namespace_goes(change)
	some direction in networkpolicy.restricted(change.before)
	not _still_guarded(change, direction)
	what := "the namespace loses the last policy that restricts its traffic"
}

_still_guarded(change, direction) if {
	some policy in (changes.successors(change) | {change.after})
	some restricted in networkpolicy.restricted(policy)
	not _covers_less(policy, restricted, change.before, direction)
}

_covers_less(_, restricted, _, direction) if {
	input.parameters.keepCoverage
	restricted != direction
}

_covers_less(policy, _, old, _) if {
	input.parameters.keepCoverage
	networkpolicy.selects_all(old)
	not networkpolicy.selects_all(policy)
}
