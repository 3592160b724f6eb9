package remit.cluster.no_privileged_test

import data.remit.cluster.no_privileged as rule

test_every_kind_of_container_is_judged if {
	every field in ["containers", "initContainers", "ephemeralContainers"] {
		spec := {field: [{"name": "plain"}, {"name": "root", "securityContext": {"privileged": true}}]}
		found := rule.violation with input.review.object.spec as spec
		{v.path | some v in found} == {["spec", field, 1, "securityContext", "privileged"]}
	}
}

test_false_null_and_missing_pass if {
	every context in [{"privileged": false}, {"privileged": null}, {}, null] {
		rule.violation == set() with input.review.object.spec.containers as [{"name": "web", "securityContext": context}]
	}
}
