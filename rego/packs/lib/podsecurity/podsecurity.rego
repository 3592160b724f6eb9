# METADATA
# title: Kubernetes' Pod Security Standards
# description: |
#   Each level maps the names that Kubernetes' own evaluator has for its checks to sets of
#   problems: {"what", "path", "fix"} and perhaps "patch". Minor is the standard's version.
package remit.lib.podsecurity

import data.remit.lib.kubeversion
import data.remit.lib.pods

# METADATA
# description: The violations of the baseline level, given a rule's parameters.
baseline(pod, parameters) := _violations(_baseline(pod, kubeversion.minor(parameters.version)), parameters.without)

# METADATA
# description: The violations of the restricted level, which includes the baseline.
restricted(pod, parameters) := inherited | _violations(_restricted(pod, minor), parameters.without) if {
	minor := kubeversion.minor(parameters.version)

	# A stricter check takes the place of the baseline's, from the version that brought it.
	since := {"hostPathVolumes": 0, "seccompProfile_baseline": 19, "capabilities_baseline": 22, "procMount": 35}
	replaced := [check | some check, version in since; minor >= version]
	inherited := _violations(_baseline(pod, minor), array.concat(replaced, parameters.without))
}

_violations(problems_by_check, without) := {violation |
	some check, problems in problems_by_check
	not check in without
	some problem in problems
	violation := object.union(object.remove(problem, ["what"]), {"msg": sprintf("%s (%s)", [problem.what, check])})
}

# A problem that is mended by deleting the field.
_remove(what, path, fix) := {
	"what": what, "path": path, "fix": fix,
	"patch": [{"op": "remove", "path": path}],
}

# A problem that is mended by giving the field the only value that is allowed.
_set(what, path, value) := {
	"what": what, "path": path,
	"fix": sprintf("Set %s to %s.", [concat(".", array.slice(path, _depth(path), count(path))), json.marshal(value)]),
	"patch": [{"op": "add", "path": path, "value": value}],
}

_depth(path) := 3 if {
	is_number(path[2])
} else := 1

# The security contexts of the Pod and of its containers, as {"name", "path", "context"}.
_contexts(pod) := array.concat(
	[{"name": "the Pod", "path": ["spec", "securityContext"], "context": pod.spec.securityContext} | pod.spec],
	_container_contexts(pod),
)

_container_contexts(pod) := [{"name": entry.name, "path": path, "context": context} |
	some entry in pods.containers(pod)
	path := array.concat(entry.path, ["securityContext"])
	context := object.get(entry.container, "securityContext", {})
]

_at(entry, fields) := array.concat(entry.path, fields)

_is_on(value) if not value in {false, null}

_is_given(value) if not value in {"", null}

_in_user_namespace(pod, minor) if {
	minor >= 35
	pod.spec.hostUsers == false
}

# Windows has no seccomp, capabilities or privilege escalation.
_on_windows(pod, minor) if {
	minor >= 25
	pod.spec.os.name == "windows"
}

_confines(profile) if profile.type in {"RuntimeDefault", "Localhost"}

_unconfined(pod, field) := {problem |
	some entry in _contexts(pod)
	profile := entry.context[field]
	is_object(profile)
	not _confines(profile)
	what := sprintf("%s sets %s.type to %s", [entry.name, field, json.marshal(object.get(profile, "type", ""))])
	problem := _set(what, _at(entry, [field, "type"]), "RuntimeDefault")
}

_unmasked(pod) := {problem |
	some entry in _container_contexts(pod)
	value := entry.context.procMount
	not value in {"Default", null}
	what := sprintf("%s sets procMount to %s", [entry.name, json.marshal(value)])
	problem := _remove(what, _at(entry, ["procMount"]), "Remove procMount, so that /proc stays masked.")
}

# No patch removes a list item, since the positions of the others would move under the next patch.
_added_capabilities(pod, allowed) := {{"what": what, "path": path, "fix": fix} |
	some entry in _container_contexts(pod)
	some i, capability in entry.context.capabilities.add
	not capability in allowed
	what := sprintf("%s adds the capability %s", [entry.name, json.marshal(capability)])
	path := _at(entry, ["capabilities", "add", i])
	fix := sprintf("Remove it from capabilities.add, which may hold only %s.", [concat(", ", allowed)])
}
