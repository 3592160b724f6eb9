# METADATA
# title: Only the platform team changes what the reconcilers trust
# description: |
#   These settings decide where manifests come from, with whose rights they are
#   applied, and what the cluster lets Pods do:
#
#   - a Flux source, a FluxInstance, an Argo CD AppProject or a repository Secret, but for its timing;
#   - the source, service account and kubeConfig of a Kustomization or HelmRelease;
#   - the project, repository and git revision of an Application or ApplicationSet;
#   - the pod-security.kubernetes.io labels of a Namespace.
#
#   A new Kustomization or HelmRelease that names no service account is free, unless it
#   replaces one that did. So is a new Namespace at the restricted level. A new object
#   replaces all of its kind that the pull request deletes from its namespace, and
#   must keep the source of one of them.
# custom:
#   id: platform-settings
#   fix: Leave the setting as it is, or ask the team to approve this pull request.
#   parameters:
#     type: object
#     properties:
#       team:
#         description: The team that may change these settings.
#         type: string
#         minLength: 1
#         default: platform
#       requireApproval:
#         description: Demand an approval even when members of the team made the change.
#         type: boolean
#         default: false
package remit.forge.platform_settings

import data.remit.lib.authority
import data.remit.lib.changes

violation contains {"msg": msg, "fix": fix, "object": i, "path": problem.path, "approvers": [team]} if {
	some i, change in input.objects
	some problem in union({_whole(change), _flux_unit(change), _application(change), _pod_security(change)})
	team := input.parameters.team
	not authority.granted(team)
	msg := sprintf("%s, which needs the approval of the team %s", [problem.what, team])
	fix := sprintf("Leave it as it is, or ask a member of %s to approve this pull request.", [team])
}

# Objects of which nearly every field is guarded.
_whole(change) := {{"path": [], "what": sprintf("%s is added", [_noun(change.after)])}} if {
	change.before == null
} else := {{"path": [], "what": sprintf("%s is removed", [_noun(change.before)])}} if {
	change.after == null
} else := {{"path": path, "what": sprintf("%s is changed", [noun])} |
	some noun in {_noun(side) | some side in [change.before, change.after]}
	some path in _guarded_paths(change)
}

_noun(resource) := "a source" if {
	some kind in ["GitRepository", "OCIRepository", "HelmRepository", "Bucket", "ExternalArtifact"]
	changes.is_a(resource, "source.toolkit.fluxcd.io", kind)
} else := "a source" if {
	changes.is_a(resource, "source.extensions.fluxcd.io", "ArtifactGenerator")
} else := "Flux's own configuration" if {
	changes.is_a(resource, "fluxcd.controlplane.io", "FluxInstance")
} else := "an Argo CD project" if {
	changes.is_a(resource, "argoproj.io", "AppProject")
} else := "an Argo CD repository or cluster" if {
	changes.is_a(resource, "", "Secret")
	resource.metadata.labels["argocd.argoproj.io/secret-type"]
}

_guarded_paths(change) := fields | secret if {
	fields := {["spec", field] |
		some side in [change.before, change.after]
		some field, _ in side.spec
		not field in {"interval", "timeout", "description"}
		_changed(change, ["spec", field])
	}
	secret := {path |
		some path in [["data"], ["stringData"], ["metadata", "labels", "argocd.argoproj.io/secret-type"]]
		_changed(change, path)
	}
}

_flux_unit(change) := {{"path": path, "what": sprintf("%s is changed", [noun])} |
	_is_flux_unit(changes.after(change))
	some [noun, path] in [
		["the service account", ["spec", "serviceAccountName"]],
		["the cluster that it applies to", ["spec", "kubeConfig"]],
	]
	_changed_or_dropped(change, path)
} | {{"path": path, "what": "the source is changed"} |
	_is_flux_unit(changes.after(change))
	changes.predecessors(change) != set()
	some path in [["spec", "sourceRef"], ["spec", "chartRef"], ["spec", "chart", "spec", "sourceRef"]]
	_differs_from_predecessors(change, path)
}

_changed_or_dropped(change, path) if _differs_from_predecessors(change, path)

# Without the setting a unit has the controller's own rights, so one predecessor that lacked it is no excuse.
_changed_or_dropped(change, path) if {
	object.get(change.after, path, null) in {null, ""}
	some previous in changes.predecessors(change)
	not object.get(previous, path, null) in {null, ""}
}

_is_flux_unit(resource) if changes.is_a(resource, "kustomize.toolkit.fluxcd.io", "Kustomization")

_is_flux_unit(resource) if changes.is_a(resource, "helm.toolkit.fluxcd.io", "HelmRelease")

_application(change) := {{"path": path, "what": sprintf("the %s is %s", [noun, verb])} |
	verb := {true: "set", false: "changed"}[change.before == null]
	some kind, spec in {"Application": ["spec"], "ApplicationSet": ["spec", "template", "spec"]}
	changes.is_a(changes.after(change), "argoproj.io", kind)
	some [noun, fields] in _application_fields(object.get(change.after, spec, {}))
	path := array.concat(spec, fields)
	_differs_from_predecessors(change, path)
}

# For a chart, targetRevision is a version, and to raise it is an ordinary update.
_application_fields(spec) := {["project", ["project"]]} | {[noun, array.concat(at, [field])] |
	sources := array.concat([[["source"], spec.source] | spec.source], [[["sources", i], s] | some i, s in spec.sources])
	some [at, source] in sources
	is_object(source)
	some field, noun in {"repoURL": "repository", "targetRevision": "revision"}
	not _is_chart_version(source, field)
}

_is_chart_version(source, "targetRevision") if not object.get(source, "chart", "") in {"", null}

_pod_security(change) := {{"path": path, "what": what} |
	changes.is_a(changes.after(change), "", "Namespace")
	some side in [change.before, change.after]
	some key, _ in side.metadata.labels
	startswith(key, "pod-security.kubernetes.io/")
	path := ["metadata", "labels", key]
	_changed(change, path)
	not _starts_strict(change, key)
	what := sprintf("the label %s is %s", [key, _describe(object.get(change.after, path, null))])
}

_starts_strict(change, key) if {
	change.before == null
	change.after.metadata.labels[key] in {"restricted", "latest"}
}

_describe(value) := "removed" if {
	value == null
} else := sprintf("set to %v", [value])

_changed(change, path) if changes.differs(change, path)

_changed(change, path) if _unresolved(change, path)

# A placeholder that stays the same may stand for something new.
_unresolved(change, path) if {
	some unresolved in change.unresolved
	shared := min([count(path), count(unresolved)])
	array.slice(unresolved, 0, shared) == [sprintf("%v", [step]) | some step in array.slice(path, 0, shared)]
}

# A new object is compared with those that it replaces, so that a rename is neither a change nor a way round the rule.
_differs_from_predecessors(change, path) if {
	changes.predecessors(change) == set()
	changes.differs(change, path)
}

_differs_from_predecessors(change, path) if {
	old := {object.get(previous, path, null) | some previous in changes.predecessors(change)}
	old != set()
	not object.get(change.after, path, null) in old
}

_differs_from_predecessors(change, path) if _unresolved(change, path)
