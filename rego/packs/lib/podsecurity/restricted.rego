package remit.lib.podsecurity

_restricted(pod, minor) := {
	"allowPrivilegeEscalation": _escalation(pod, minor),
	"capabilities_restricted": _restricted_capabilities(pod, minor),
	"procMount_restricted": {problem | minor >= 35; some problem in _unmasked(pod)},
	"restrictedVolumes": _volume_types(pod),
	"runAsNonRoot": _non_root(pod, minor),
	"runAsUser": _root_user(pod, minor),
	"seccompProfile_restricted": _restricted_seccomp(pod, minor),
}

_allowed_volumes := [
	"configMap", "csi", "downwardAPI", "emptyDir", "ephemeral",
	"image", "persistentVolumeClaim", "projected", "secret",
]

_volume_types(pod) := {{"what": what, "path": ["spec", "volumes", i], "fix": fix} |
	some i, volume in pod.spec.volumes
	_has_a_source(volume)
	not _has_allowed_type(volume)
	what := sprintf("volume %s is not of an allowed type", [json.marshal(object.get(volume, "name", ""))])
	fix := sprintf("Use one of %s.", [concat(", ", _allowed_volumes)])
}

# The API server makes a volume that has no source an emptyDir.
_has_a_source(volume) if {
	some field, source in volume
	field != "name"
	not is_null(source)
}

_has_allowed_type(volume) if {
	some type in _allowed_volumes
	is_object(volume[type])
}

_escalation(pod, minor) := {_set(what, _at(entry, ["allowPrivilegeEscalation"]), false) |
	minor >= 8
	not _on_windows(pod, minor)
	some entry in _container_contexts(pod)
	not _forbids_escalation(entry.context)
	what := sprintf("%s may gain more privileges than it starts with", [entry.name])
}

_forbids_escalation(context) if context.allowPrivilegeEscalation == false

_non_root(pod, minor) := refusing | silent if {
	not _in_user_namespace(pod, minor)
	refusing := {_set(what, _at(entry, ["runAsNonRoot"]), true) |
		some entry in _contexts(pod)
		_says_whether_root(entry.context)
		entry.context.runAsNonRoot != true
		what := sprintf("%s sets runAsNonRoot to %s", [entry.name, json.marshal(entry.context.runAsNonRoot)])
	}
	silent := {_set(what, ["spec", "securityContext", "runAsNonRoot"], true) |
		not _says_whether_root(object.get(pod, ["spec", "securityContext"], {}))
		names := [entry.name | some entry in _container_contexts(pod); not _says_whether_root(entry.context)]
		names != []
		what := sprintf("runAsNonRoot is not set for the Pod or for %s", [concat(", ", names)])
	}
} else := set()

_says_whether_root(context) if context.runAsNonRoot != null

_root_user(pod, minor) := {{"what": what, "path": _at(entry, ["runAsUser"]), "fix": fix} |
	minor >= 23
	not _in_user_namespace(pod, minor)
	fix := "Set runAsUser to an id above 0, or remove it if the image has a user of its own."
	some entry in _contexts(pod)
	entry.context.runAsUser == 0
	what := sprintf("%s runs as user 0", [entry.name])
}

_restricted_seccomp(pod, minor) := _unconfined(pod, "seccompProfile") | silent if {
	minor >= 19
	not _on_windows(pod, minor)
	path := ["spec", "securityContext", "seccompProfile", "type"]
	silent := {_set(what, path, "RuntimeDefault") |
		not _has_seccomp_profile(object.get(pod, ["spec", "securityContext"], {}))
		names := [entry.name | some entry in _container_contexts(pod); not _has_seccomp_profile(entry.context)]
		names != []
		what := sprintf("no seccomp profile is set for the Pod or for %s", [concat(", ", names)])
	}
} else := set()

_has_seccomp_profile(context) if is_object(context.seccompProfile)

_restricted_capabilities(pod, minor) := added | kept if {
	minor >= 22
	not _on_windows(pod, minor)
	added := _added_capabilities(pod, {"NET_BIND_SERVICE"})
	kept := {_set(what, _at(entry, ["capabilities", "drop"]), ["ALL"]) |
		some entry in _container_contexts(pod)
		not _drops_all(entry.context)
		what := sprintf("%s does not drop all capabilities", [entry.name])
	}
} else := set()

_drops_all(context) if "ALL" in context.capabilities.drop
