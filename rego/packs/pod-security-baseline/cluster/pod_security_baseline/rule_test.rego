package remit.cluster.pod_security_baseline_test

import data.remit.cluster.pod_security_baseline as rule

_count(parameters) := count(found) if {
	pod := {"spec": {"securityContext": {"sysctls": [{"name": "net.ipv4.tcp_rmem"}]}}}
	found := rule.violation with input as {"review": {"object": pod}, "parameters": parameters}
}

test_an_older_version_allows_fewer_sysctls if {
	_count({"version": "v1.32", "without": []}) == 0
	_count({"version": "v1.31", "without": []}) == 1
}

test_a_check_can_be_left_out if _count({"version": "1.31", "without": ["sysctls"]}) == 0
