package remit.lib.podsecurity

import data.remit.lib.pods

_baseline(pod, minor) := {
	"appArmorProfile": _unconfined(pod, "appArmorProfile") | _apparmor_annotations(pod),
	"capabilities_baseline": _added_capabilities(pod, _default_capabilities),
	"hostNamespaces": _host_namespaces(pod),
	"hostPathVolumes": _host_paths(pod),
	"hostPorts": _host_ports(pod),
	"hostProbesAndHostLifecycle": _host_probes(pod, minor),
	"privileged": _privileged(pod),
	"procMount": _baseline_proc_mount(pod, minor),
	"seLinuxOptions": _selinux_types(pod, minor) | _selinux_identities(pod),
	"seccompProfile_baseline": _baseline_seccomp(pod, minor),
	"sysctls": _sysctls(pod, minor),
	"windowsHostProcess": _host_process(pod),
}

_default_capabilities := {
	"AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "MKNOD",
	"NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT",
}

_host_namespaces(pod) := {_remove(what, ["spec", field], sprintf("Remove %s.", [field])) |
	some field in ["hostNetwork", "hostPID", "hostIPC"]
	_is_on(pod.spec[field])
	what := sprintf("%s is on, so the Pod shares that namespace with its node", [field])
}

_host_paths(pod) := {{"what": what, "path": path, "fix": fix} |
	fix := "Use an emptyDir or a persistentVolumeClaim in its place."
	some i, volume in pod.spec.volumes
	is_object(volume.hostPath)
	path := ["spec", "volumes", i, "hostPath"]
	what := sprintf("volume %s mounts a path of the node", [json.marshal(object.get(volume, "name", ""))])
}

_host_ports(pod) := {problem |
	some entry in pods.containers(pod)
	some i, port in entry.container.ports
	not object.get(port, "hostPort", 0) in {0, null}
	what := sprintf("%s binds port %v of the node", [entry.name, port.hostPort])
	fix := "Remove hostPort, and expose the port through a Service."
	problem := _remove(what, _at(entry, ["ports", i, "hostPort"]), fix)
}

_host_probes(pod, minor) := {problem |
	minor >= 34
	some entry in pods.containers(pod)
	some [at, host] in _handler_hosts(entry.container)
	_is_given(host)
	what := sprintf("%s has the kubelet connect to %s", [entry.name, json.marshal(host)])
	fix := "Remove host, so that the Pod's own address is used."
	problem := _remove(what, _at(entry, at), fix)
}

_handler_hosts(container) := array.concat(probes, hooks) if {
	probes := [[[probe, action, "host"], container[probe][action].host] |
		some probe in ["livenessProbe", "readinessProbe", "startupProbe"]
		some action in ["httpGet", "tcpSocket"]
	]
	hooks := [[["lifecycle", hook, action, "host"], container.lifecycle[hook][action].host] |
		some hook in ["postStart", "preStop"]
		some action in ["httpGet", "tcpSocket"]
	]
}

_host_process(pod) := {problem |
	some entry in _contexts(pod)
	_is_on(entry.context.windowsOptions.hostProcess)
	what := sprintf("%s runs as a Windows host process", [entry.name])
	problem := _remove(what, _at(entry, ["windowsOptions", "hostProcess"]), "Remove hostProcess.")
}

_privileged(pod) := {problem |
	some entry in _container_contexts(pod)
	_is_on(entry.context.privileged)
	fix := "Remove securityContext.privileged."
	problem := _remove(sprintf("%s is privileged", [entry.name]), _at(entry, ["privileged"]), fix)
}

_baseline_proc_mount(pod, minor) := _unmasked(pod) if {
	not _in_user_namespace(pod, minor)
} else := set()

# Each safe sysctl, and the version from which it is allowed.
_safe_sysctls := {
	"kernel.shm_rmid_forced": 0,
	"net.ipv4.ip_local_port_range": 0,
	"net.ipv4.ip_unprivileged_port_start": 0,
	"net.ipv4.ping_group_range": 0,
	"net.ipv4.tcp_syncookies": 0,
	"net.ipv4.ip_local_reserved_ports": 27,
	"net.ipv4.tcp_fin_timeout": 29,
	"net.ipv4.tcp_keepalive_intvl": 29,
	"net.ipv4.tcp_keepalive_probes": 29,
	"net.ipv4.tcp_keepalive_time": 29,
	"net.ipv4.tcp_rmem": 32,
	"net.ipv4.tcp_wmem": 32,
	"net.ipv4.tcp_notsent_lowat": 37,
	"net.ipv4.tcp_slow_start_after_idle": 37,
}

_sysctls(pod, minor) := {{"what": what, "path": path, "fix": fix} |
	some i, sysctl in pod.spec.securityContext.sysctls
	safe := {name | some name, since in _safe_sysctls; minor >= since}
	not object.get(sysctl, "name", "") in safe
	what := sprintf("the sysctl %s is not a safe one", [json.marshal(object.get(sysctl, "name", ""))])
	path := ["spec", "securityContext", "sysctls", i, "name"]
	fix := sprintf("Remove it. These may be set: %s.", [concat(", ", safe)])
}

_selinux_types(pod, minor) := {problem |
	allowed := {"container_t", "container_init_t", "container_kvm_t"} | {"container_engine_t" | minor >= 31}
	some entry in _contexts(pod)
	value := entry.context.seLinuxOptions.type
	_is_given(value)
	not value in allowed
	what := sprintf("%s sets the SELinux type %s", [entry.name, json.marshal(value)])
	fix := sprintf("Remove the type, or use one of %s.", [concat(", ", allowed)])
	problem := _remove(what, _at(entry, ["seLinuxOptions", "type"]), fix)
}

_selinux_identities(pod) := {problem |
	some entry in _contexts(pod)
	some field in ["user", "role"]
	_is_given(entry.context.seLinuxOptions[field])
	what := sprintf("%s sets an SELinux %s", [entry.name, field])
	fix := sprintf("Remove seLinuxOptions.%s.", [field])
	problem := _remove(what, _at(entry, ["seLinuxOptions", field]), fix)
}

# Before 1.19 the profile was an annotation.
_baseline_seccomp(pod, minor) := _unconfined(pod, "seccompProfile") if {
	minor >= 19
} else := {problem |
	keys := {"seccomp.security.alpha.kubernetes.io/pod"} | {key |
		some entry in pods.containers(pod)
		key := sprintf("container.seccomp.security.alpha.kubernetes.io/%v", [object.get(entry.container, "name", "")])
	}
	some key in keys
	value := pod.metadata.annotations[key]
	not regex.match(`^((runtime|docker)/default$|localhost/)`, sprintf("%v", [value]))
	problem := _unconfined_annotation(key, value)
}

_apparmor_annotations(pod) := {_unconfined_annotation(key, value) |
	some key, value in pod.metadata.annotations
	startswith(key, "container.apparmor.security.beta.kubernetes.io/")
	_is_given(value)
	not regex.match(`^(runtime/default$|localhost/)`, sprintf("%v", [value]))
}

_unconfined_annotation(key, value) := _remove(
	sprintf("the annotation %s asks for the profile %s", [key, json.marshal(value)]),
	["metadata", "annotations", key],
	"Remove the annotation, or set it to runtime/default.",
)
