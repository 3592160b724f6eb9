# METADATA
# title: Only one team opens a namespace's network to everything
# description: |
#   Covers adding or widening a rule that admits any address, all namespaces,
#   0.0.0.0/0 or ::/0, in a NetworkPolicy or a Cilium policy. It also covers taking
#   a policy away from Pods that no other policy isolates, as by narrowing a
#   default deny. Narrowing a rule that admits everything is free.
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
#         description: Pods that were isolated stay so, in each direction. If false, any one policy may remain.
#         type: boolean
#         default: true
package remit.forge.permissive_network_policy

import data.remit.lib.authority
import data.remit.lib.changes
import data.remit.lib.networkpolicy
import data.remit.lib.selectors

violation contains {"msg": msg, "fix": fix, "object": i, "path": problem.path, "approvers": [team]} if {
	some i, change in input.objects
	some kind in networkpolicy.kinds
	changes.is_kind(change, kind)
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
} else := {problem | some replacement in changes.replacements(change); some problem in _lost_isolation(replacement)}

_lost_isolation(change) := found if {
	found := _unguarded(change)
	found != set()
} else := _uncovered(change)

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
	not networkpolicy.cluster_wide(change.before)
	not changes.namespace_goes(change)
	_isolations(change, change.before) != set()
	_remaining(change) == set()
	what := "the namespace loses the last policy that restricts its traffic"
}

_uncovered(change) := {{"path": _selector_path(change), "what": what, "instead": instead}} if {
	input.parameters.keepCoverage
	not _goes_with_its_namespace(change)
	directions := {old.direction |
		some old in _isolations(change, change.before)
		not _still_covered(change, old)
		not _follows_its_pods(change, old)
	}
	directions != set()
	lost := concat(" and ", directions)
	what := sprintf("Pods whose %s this policy restricted may be left with no policy that does", [lost])
	instead := "Keep the policy's selector and directions, and admit what is needed in a policy of its own"
} else := set()

_goes_with_its_namespace(change) if {
	not networkpolicy.cluster_wide(change.before)
	changes.namespace_goes(change)
}

_still_covered(change, old) if {
	some isolation in _remaining(change)
	isolation.direction == old.direction
	isolation.pods - old.pods == set()
}

# A policy for one application may be deleted with it, or follow it to new labels. A default deny may not.
_follows_its_pods(change, old) if {
	not networkpolicy.cluster_wide(change.before)
	not networkpolicy.picks_nothing_out(old.pods)
	not _may_have_unknown_pods(change)
	_deleted_or_selects_a_pod(change, old.direction)
	every labels in _pods(change, old) {
		some isolation in _remaining(change)
		isolation.direction == old.direction
		selectors.all_hold(isolation.pods, labels)
	}
}

_may_have_unknown_pods(change) if {
	namespace := input.namespaces[change.cluster][_namespace(change)]
	object.get(namespace, "incomplete", false) == true
}

_deleted_or_selects_a_pod(change, _) if change.after == null

_deleted_or_selects_a_pod(change, direction) if {
	some isolation in _isolations(change, change.after)
	isolation.direction == direction
	_pods(change, isolation) != set()
}

_pods(change, isolation) := {labels |
	some labels in input.namespaces[change.cluster][_namespace(change)].pod_labels
	selectors.all_hold(isolation.pods, labels)
}

_remaining(change) := {isolation |
	some policy in (changes.remaining(change) | {change.after})
	some isolation in _isolations(change, policy)
}

# Gives what a policy isolates where the changed one applied. Only a cluster-wide policy can replace a cluster-wide one.
_isolations(change, policy) := networkpolicy.isolations_in(policy, _namespace(change)) if {
	not networkpolicy.cluster_wide(change.before)
} else := networkpolicy.isolations(policy) if {
	networkpolicy.cluster_wide(policy)
} else := set()

_namespace(change) := object.get(change.before, ["metadata", "namespace"], "") if {
	is_object(change.before)
} else := ""

_selector_path(change) := ["spec", "podSelector"] if {
	change.after.spec.podSelector != change.before.spec.podSelector
} else := ["spec", "endpointSelector"] if {
	change.after.spec.endpointSelector != change.before.spec.endpointSelector
} else := []
