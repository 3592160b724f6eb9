package remit.lib.changes_test

import data.remit.lib.changes

_quota(name, namespace) := {"kind": "ResourceQuota", "metadata": {"name": name, "namespace": namespace}}

test_a_rename_touches_both_paths if {
	changes.paths({"path": "b", "old_path": "a"}) == {"a", "b"}
	changes.paths({"path": "b", "old_path": ""}) == {"b"}
}

test_only_what_left_the_same_namespace_is_a_predecessor if {
	added := {"cluster": "prod", "before": null, "after": _quota("new", "shop")}
	objects := [
		added,
		{"cluster": "prod", "before": _quota("old", "shop"), "after": null},
		{"cluster": "prod", "before": _quota("kept", "shop"), "after": _quota("kept", "shop")},
		{"cluster": "prod", "before": _quota("elsewhere", "bank"), "after": null},
		{"cluster": "staging", "before": _quota("staged", "shop"), "after": null},
	]
	changes.predecessors(added) == {_quota("old", "shop")} with input.objects as objects
}

test_a_namespace_stays_unless_known_to_go if {
	not changes.namespace_goes({"cluster": "", "before": _quota("old", "shop"), "after": null})
}
