package remit.lib.changes_test

import data.remit.lib.changes

test_a_new_object_has_an_empty_before if {
	added := {"before": null, "after": {"spec": {"type": "LoadBalancer"}}}
	changes.before(added) == {}
	changes.differs(added, ["spec", "type"])
	not changes.differs(added, ["spec", "ports"])
	changes.changed_paths(added) == {["spec", "type"]}
}

test_changed_paths_lead_to_the_values if {
	changes.changed_paths({
		"before": {"same": 1, "list": [{"a": 1}, {"a": false}], "gone": {}, "unset": null},
		"after": {"same": 1, "list": [{"a": 1}, {"a": true}], "new": {"b": "x"}},
	}) == {["list", 1, "a"], ["gone"], ["new", "b"]}
}

test_a_namespace_is_its_own_home if {
	changes.home({"before": {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a"}}, "after": null}) == "a"
	changes.home({"after": {"apiVersion": "example.com/v1", "kind": "Namespace", "metadata": {"name": "a"}}}) == ""
}
