package remit.cluster.no_default_service_account_test

import data.remit.cluster.no_default_service_account as rule

_count(spec) := count(found) if {
	pod := {"kind": "Pod", "spec": spec}
	found := rule.violation with input as {"review": {"object": pod}, "parameters": {"allowWithoutToken": true}}
}

test_a_pod_without_a_token_can_be_allowed if {
	_count({"automountServiceAccountToken": false}) == 0
	_count({"serviceAccountName": "default"}) == 1
}
