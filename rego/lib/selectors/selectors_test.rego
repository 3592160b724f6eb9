package remit.lib.selectors_test

import data.remit.lib.selectors

_expression(operator, values) := {"matchExpressions": [{"key": "app", "operator": operator, "values": values}]}

test_an_empty_selector_selects_everything_and_a_null_one_nothing if {
	selectors.matches({}, {})
	selectors.matches({"matchLabels": null}, null)
	not selectors.matches(null, {"app": "web"})
}

test_every_label_must_match if {
	selector := {"matchLabels": {"app": "web", "tier": "front"}}
	selectors.matches(selector, {"app": "web", "tier": "front", "more": "x"})
	not selectors.matches(selector, {"app": "web"})
}

test_operators if {
	every selector in [_expression("In", ["api", "web"]), _expression("Exists", null)] {
		selectors.matches(selector, {"app": "web"})
		not selectors.matches(selector, {})
	}
	every selector in [_expression("NotIn", ["web"]), _expression("DoesNotExist", [])] {
		not selectors.matches(selector, {"app": "web"})
		selectors.matches(selector, null)
	}
}

test_an_unknown_operator_selects_nothing if not selectors.matches(_expression("Equals", ["web"]), {"app": "web"})
