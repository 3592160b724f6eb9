package remit.cluster.no_host_network_test

import data.remit.cluster.no_host_network as rule

test_the_host_network_is_refused if {
	found := rule.violation with input.review.object.spec as {"hostNetwork": true}
	{v.path | some v in found} == {["spec", "hostNetwork"]}
}

test_false_null_and_missing_pass if {
	every spec in [{"hostNetwork": false}, {"hostNetwork": null}, {}] {
		rule.violation == set() with input.review.object.spec as spec
	}
}
