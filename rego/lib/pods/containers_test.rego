package remit.lib.pods_test

import data.remit.lib.pods

test_every_kind_of_container_is_listed if {
	pod := {"spec": {"containers": [{"name": "a"}], "initContainers": null, "ephemeralContainers": [null, {"name": "b"}]}}
	[[entry.path, entry.name] | some entry in pods.containers(pod)] == [
		[["spec", "containers", 0], `container "a"`],
		[["spec", "ephemeralContainers", 1], `ephemeral container "b"`],
	]
}

test_a_pod_without_a_spec_has_none if pods.containers({}) == []
