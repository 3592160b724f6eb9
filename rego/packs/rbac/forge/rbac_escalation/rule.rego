# METADATA
# title: Only the security team grants a way to more rights
# description: |
#   Covers binding cluster-admin to somebody new, adding the verbs escalate, bind or
#   impersonate to a role (a wildcard on the resources that they apply to counts),
#   binding a role of the repository that has them, and widening an aggregated role.
#   A new label or label value on a ClusterRole that has them or is aggregated counts too,
#   since a label can add its rules to another role. A new value of helm.sh/chart or
#   app.kubernetes.io/version is free, and so is taking rights away.
#
#   The rule cannot see a role that is only in the cluster: name it under roles.
# custom:
#   id: rbac-escalation
#   fix: Grant a narrower role, or ask the team to approve this pull request.
#   parameters:
#     type: object
#     properties:
#       team:
#         description: The team that may grant these rights.
#         type: string
#         minLength: 1
#         default: security
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: false
#       roles:
#         description: The ClusterRoles that only the team may bind.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [cluster-admin]
#       clusterWideRoles:
#         description: The ClusterRoles that only the team may bind in all namespaces. These two can impersonate.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [admin, edit]
package remit.forge.rbac_escalation

import data.remit.lib.authority
import data.remit.lib.changes

violation contains {"msg": msg, "fix": fix, "object": i, "path": problem.path, "approvers": [team]} if {
	some i, change in input.objects
	some kind in {"Role", "ClusterRole", "RoleBinding", "ClusterRoleBinding"}
	changes.is_a(changes.after(change), "rbac.authorization.k8s.io", kind)
	some problem in union({_bound(change), _verbs_added(change), _aggregated(change), _unresolved(change)})
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("%s, which needs the approval of the team %s", [problem.what, team])
	fix := sprintf("Grant less, or ask a member of %s to approve this pull request.", [team])
}

# Any label may match the selector of an aggregated role. A new role is refused for its rules already.
violation contains {"msg": msg, "fix": fix, "object": i, "path": path, "approvers": [team]} if {
	some i, change in input.objects
	change.before != null
	changes.is_a(changes.after(change), "rbac.authorization.k8s.io", "ClusterRole")
	_escalates_if_aggregated(change.after)
	some key, _ in change.after.metadata.labels
	path := ["metadata", "labels", key]
	changes.differs(change, path)
	not _is_upgrade(change, key)
	team := input.parameters.team
	not authority.granted(team)
	what := sprintf("the label %s may pass this role's rights on to an aggregated role", [key])
	msg := sprintf("%s, which needs the approval of the team %s", [what, team])
	fix := sprintf("Leave the label as it was, or ask a member of %s to approve this pull request.", [team])
}

_bound(change) := {{"path": ["subjects", i], "what": what} |
	role := _dangerous_role(change)
	some i, subject in change.after.subjects
	not _was_bound(change, subject)
	what := sprintf("%v %v is granted %s", [object.get(subject, "kind", ""), object.get(subject, "name", ""), role])
}

_dangerous_role(change) := change.after.roleRef.name if {
	object.get(change.after.roleRef, "kind", "ClusterRole") == "ClusterRole"
	change.after.roleRef.name in input.parameters.roles
} else := sprintf("%s in every namespace", [change.after.roleRef.name]) if {
	change.after.kind == "ClusterRoleBinding"
	change.after.roleRef.name in input.parameters.clusterWideRoles
} else := sprintf("the role %s, with the right to %s", [change.after.roleRef.name, concat(" and ", verbs)]) if {
	verbs := {grant.verb | some role in change.roles; some grant in _escalations(role)}
	verbs != set()
} else := sprintf("the aggregated role %s", [change.after.roleRef.name]) if {
	some role in change.roles
	is_object(role.aggregationRule)
}

_was_bound(change, subject) if {
	some previous in changes.predecessors(change)
	_identity(previous.roleRef) == _identity(change.after.roleRef)
	some old in previous.subjects
	_identity(old) == _identity(subject)
}

_identity(reference) := object.filter(reference, ["kind", "name", "namespace"])

_verbs_added(change) := {{"path": ["rules", i, "verbs"], "what": what} |
	some i, rule in change.after.rules
	verbs := {grant.verb | some grant in _rule_escalations(rule); not _was_granted(change, grant)}
	verbs != set()
	what := sprintf("the role gains the right to %s", [concat(" and ", verbs)])
}

# A renamed role may be bound to others than the old one was, so only the role itself counts.
_was_granted(change, grant) if {
	some old in _escalations(changes.before(change))
	[old.verb, old.resource] == [grant.verb, grant.resource]
	old.name in {grant.name, null}
}

_escalations(role) := {grant | some rule in role.rules; some grant in _rule_escalations(rule)}

# The verbs that escalate, and the API groups and resources on which Kubernetes checks them.
_escalating := {
	"escalate": {"rbac.authorization.k8s.io": ["roles", "clusterroles"]},
	"bind": {"rbac.authorization.k8s.io": ["roles", "clusterroles"]},
	"impersonate": {"": ["users", "groups", "serviceaccounts"]},
}

_rule_escalations(rule) := named | implied if {
	named := {{"verb": verb, "resource": resource, "name": name} |
		some verb in rule.verbs
		regex.match(`^(escalate|bind|impersonate)($|[:-])`, sprintf("%v", [verb]))
		some resource in rule.resources
		some name in _names(rule)
	}
	implied := {{"verb": verb, "resource": resource, "name": name} |
		"*" in rule.verbs
		some verb, targets in _escalating
		some group, resources in targets
		_lists(rule.apiGroups, group)
		some resource in resources
		_lists(rule.resources, resource)
		some name in _names(rule)
	}
}

_lists(values, wanted) if {
	some value in values
	value in {wanted, "*"}
}

# A null stands for every name.
_names(rule) := rule.resourceNames if {
	some _ in rule.resourceNames
} else := [null]

_aggregated(change) := {{"path": ["aggregationRule", "clusterRoleSelectors", i], "what": what} |
	what := "the role takes in the rules of other roles"
	some i, selector in change.after.aggregationRule.clusterRoleSelectors
	not selector in object.get(changes.before(change), ["aggregationRule", "clusterRoleSelectors"], [])
}

_escalates_if_aggregated(role) if _escalations(role) != set()

_escalates_if_aggregated(role) if is_object(role.aggregationRule)

# Every upgrade of a chart rewrites these labels.
_is_upgrade(change, key) if {
	key in {"helm.sh/chart", "app.kubernetes.io/version"}
	change.before.metadata.labels[key]
}

_unresolved(change) := {{"path": path, "what": "a value that cannot be resolved may grant more rights"} |
	some path in change.unresolved
	_may_escalate(change, path)
}

_may_escalate(_, path) if path[0] in {"rules", "roleRef", "aggregationRule"}

_may_escalate(change, path) if {
	path[0] == "subjects"
	_dangerous_role(change)
	_bound(change) == set()
}
