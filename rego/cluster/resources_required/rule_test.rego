package remit.cluster.resources_required_test

import data.remit.cluster.resources_required as rule

_both := {"cpu": "100m", "memory": "64Mi"}

_judge(resources) := found if {
	found := rule.violation with input.review.object.spec.containers as [{"name": "web", "resources": resources}]
}

test_all_four_pass if _judge({"requests": _both, "limits": {"cpu": 0.5, "memory": 1e9}}) == set()

test_one_finding_lists_all_that_is_missing if {
	every resources in [{}, null, {"requests": null, "limits": {}}] {
		found := _judge(resources)
		{v.msg | some v in found} == {`container "web" has no CPU request, memory request, CPU limit or memory limit`}
		{v.path | some v in found} == {["spec", "containers", 0, "resources"]}
	}
}

test_limits_do_not_stand_in_for_requests if {
	_judge({"limits": _both}) == {{
		"msg": `container "web" has no CPU request or memory request`,
		"path": ["spec", "containers", 0, "resources", "requests"],
		"fix": "Add to the container's resources, with figures that suit it: requests: {cpu: 100m, memory: 128Mi}",
		"patch": [
			{"op": "add", "path": ["spec", "containers", 0, "resources", "requests", "cpu"], "value": "100m"},
			{"op": "add", "path": ["spec", "containers", 0, "resources", "requests", "memory"], "value": "64Mi"},
		],
	}}
}

test_no_patch_invents_a_figure if {
	every resources in [{}, {"requests": _both}, {"limits": {"cpu": 1}}, {"requests": {"cpu": 0}, "limits": _both}] {
		{v.patch | some v in _judge(resources)} == {[]}
	}
}

test_null_empty_zero_and_nonsense_are_no_limit if {
	every value in [null, "", 0, "0", "-1Gi", "1GB"] {
		found := _judge({"requests": _both, "limits": {"cpu": 1, "memory": value}})
		{v.path | some v in found} == {["spec", "containers", 0, "resources", "limits", "memory"]}
	}
}

test_ephemeral_containers_are_left_alone if {
	rule.violation == set() with input.review.object.spec.ephemeralContainers as [{"name": "shell"}]
}
