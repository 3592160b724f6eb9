# METADATA
# title: What a pull request changes
# description: For forge rules. A `change` is an entry of input.objects.
package remit.lib.changes

# METADATA
# scope: document
# description: True if the changed object is of that kind.
is_kind(change, kind) if change.after.kind == kind

is_kind(change, kind) if change.before.kind == kind

# METADATA
# description: The paths that an entry of input.changes touches. A rename touches two.
paths(file) := {file.path, object.get(file, "old_path", "")} - {""}

# METADATA
# description: |
#   What the object was before, as a set. A new object inherits from those of
#   its kind that left its namespace, so that a rename is no new grant.
predecessors(change) := {change.before} if {
	change.before != null
} else := {other.before |
	some other in input.objects
	other.after == null
	other.cluster == change.cluster
	other.before.kind == change.after.kind
	_namespace(other.before) == _namespace(change.after)
}

# METADATA
# description: True if the namespace that held the object is deleted too.
namespace_goes(change) if input.namespaces[change.cluster][_namespace(change.before)].deleted == true

# METADATA
# description: |
#   For a NetworkPolicy, ResourceQuota or LimitRange: all of its kind that the
#   namespace which held it has afterwards, changed or not.
successors(change) := {policy |
	some policy in remaining(change)
	policy.kind == change.before.kind
}

# METADATA
# description: The policies that are sure to hold afterwards in the namespace which held the object.
remaining(change) := policies(change.cluster, _namespace(change.before)) - {change.before | change.overrides}

# METADATA
# description: |
#   The ways in which a change replaces a policy, as a set of changes. A new object replaces
#   each other definition of its name, since a reconciler may apply either one last.
replacements(change) := {change} if {
	change.before != null
} else := {object.union(object.remove(change, ["before"]), {"before": policy, "overrides": true}) |
	some policy in policies(change.cluster, _namespace(change.after))
	[policy.kind, policy.metadata.name] == [change.after.kind, change.after.metadata.name]
	policy != change.after
}

# METADATA
# description: |
#   The network policies, quotas and limit ranges that a namespace has afterwards,
#   without those that the reconciler is told to skip or to treat as a hook.
policies(cluster, namespace) := {policy |
	some policy in input.namespaces[cluster][namespace].policies
	not _not_applied(policy)
}

# METADATA
# description: |
#   The paths below spec, or below Cilium's specs, that the pull request set to
#   something whose value is not in the repository.
unresolved(change) := {path | some path in change.unresolved; path[0] in {"spec", "specs"}}

_not_applied(resource) if {
	some field in {"annotations", "labels"}
	some key, value in {"kustomize.toolkit.fluxcd.io/reconcile": "disabled", "kustomize.toolkit.fluxcd.io/ssa": "ignore"}
	is_string(resource.metadata[field][key])
	lower(resource.metadata[field][key]) == value
}

_not_applied(resource) if {
	some key in {"argocd.argoproj.io/hook", "helm.sh/hook"}
	resource.metadata.annotations[key]
}

_namespace(resource) := object.get(resource, ["metadata", "namespace"], "") if is_object(resource)
