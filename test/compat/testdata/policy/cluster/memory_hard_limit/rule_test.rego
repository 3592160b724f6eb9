package remit.cluster.memory_hard_limit_test

import data.remit.cluster.memory_hard_limit as rule

_messages(spec, cap) := {v.msg | some v in found} if {
	found := rule.violation with input as {"review": {"object": {"spec": spec}}, "parameters": {"cap": cap}}
}

test_up_to_the_cap_passes if {
	every value in ["1Ti", "1024Gi", "0.1Gi", "107374182400m", "1e9", 1099511627776] {
		_messages({"hard": {"limits.memory": value}}, "1Ti") == set()
	}
}

test_one_byte_more_is_refused if {
	_messages({"hard": {"memory": 1099511627777}}, "1Ti") == {"1099511627777 of memory is above the hard cap of 1Ti"}
}

test_the_cap_is_a_parameter if {
	_messages({"hard": {"requests.memory": "65Gi"}}, "64Gi") == {"65Gi of memory is above the hard cap of 64Gi"}
}

test_every_field_of_a_limit_range if {
	every field in ["max", "min", "default", "defaultRequest", "maxLimitRequestRatio"] {
		count(_messages({"limits": [{field: {"memory": "2Ti"}}]}, "1Ti")) == 1
	}
}

test_what_cannot_be_parsed_is_refused if {
	found := _messages({"hard": {"memory": "2TB"}}, "1Ti")
	found == {`"2TB" is not a quantity, so it cannot be compared with the memory cap`}
}

test_a_broken_cap_lets_nothing_through if count(_messages({"hard": {"memory": "1Mi"}}, "lots")) == 1

test_no_memory_figure_passes if _messages({"hard": {"requests.storage": "9Ti"}}, "1Ti") == set()
