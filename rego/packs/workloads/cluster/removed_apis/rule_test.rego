package remit.cluster.removed_apis_test

import data.remit.cluster.removed_apis as rule

_count(api_version, version) := count(found) if {
	found := rule.violation with input as {
		"review": {"object": {"apiVersion": api_version, "kind": "CronJob"}},
		"parameters": {"version": version, "retired": {"example.com/v1beta1": "example.com/v1"}},
	}
}

test_only_what_the_version_lacks_is_refused if {
	_count("batch/v1beta1", "v1.24") == 0
	_count("batch/v1beta1", "v1.25") == 1
}

test_more_versions_can_be_retired if _count("example.com/v1beta1", "v1.24") == 1
