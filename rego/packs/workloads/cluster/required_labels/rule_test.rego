package remit.cluster.required_labels_test

import data.remit.cluster.required_labels as rule

_count(labels) := count(found) if {
	found := rule.violation with input as {
		"review": {"object": {"kind": "Namespace", "metadata": {"labels": labels}}},
		"parameters": {"kinds": ["Namespace"], "labels": ["tier"], "patterns": {"tier": "gold|silver"}},
	}
}

test_the_whole_value_must_match if {
	_count({"tier": "gold"}) == 0
	_count({"tier": "golden"}) == 1
}

test_a_missing_label_is_one_finding if {
	every labels in [null, {}, {"tier": ""}] {
		_count(labels) == 1
	}
}
