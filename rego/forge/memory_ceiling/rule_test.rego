package remit.forge.memory_ceiling_test

import data.remit.forge.memory_ceiling as rule

_object(kind, spec) := {"kind": kind, "metadata": {"name": "memory", "namespace": "shop"}, "spec": spec}

_quota(value) := _object("ResourceQuota", {"hard": {"limits.memory": value}})

_range(limits) := _object("LimitRange", {"limits": limits})

_change(before, after) := {"cluster": "", "before": before, "after": after}

_messages(objects, overrides) := {v.msg | some v in found} if {
	facts := {
		"objects": objects,
		"pr": {"author": "alice", "pushers": ["alice"], "approvals": [], "teams": {"platform": []}},
		"parameters": {"ceiling": "32Gi", "team": "platform"},
	}
	found := rule.violation with input as object.union(facts, overrides)
}

_free(before, after) if _messages([_change(before, after)], {}) == set()

_refused(before, after, text) if {
	[msg] := sort(_messages([_change(before, after)], {}))
	contains(msg, text)
}

_leaving(policies) := {"namespaces": {"": {"shop": {"deleted": false, "policies": policies}}}}

test_raising_above_the_ceiling if {
	_refused(_quota("16Gi"), _quota("64Gi"), "memory is raised to 64Gi, above the ceiling of 32Gi")
	_refused(_quota("64Gi"), _quota("65Gi"), "65Gi")
	_refused(null, _quota(34359738369), "34359738369")
}

test_up_to_the_ceiling_is_free if {
	every value in ["32Gi", "32768Mi", 34359738368, "34359738368000m"] {
		_free(_quota("16Gi"), _quota(value))
	}
}

test_lowering_is_free if _free(_quota("128Gi"), _quota("64Gi"))

test_editing_something_else_is_free if {
	_free(_quota("64Gi"), _object("ResourceQuota", {"hard": {"limits.memory": "65536Mi", "pods": 50}}))
}

test_an_approval_lifts_it if {
	approved := {"pr": {"approvals": ["pat"], "teams": {"platform": ["pat"]}}}
	_messages([_change(_quota("16Gi"), _quota("64Gi"))], approved) == set()
}

test_the_ceiling_is_a_parameter if {
	_messages([_change(null, _quota("64Gi"))], {"parameters": {"ceiling": "64Gi"}}) == set()
}

test_removing_the_limit if {
	every after in [null, _quota(null), _object("ResourceQuota", {"hard": {"requests.memory": "1Gi"}})] {
		_refused(_quota("16Gi"), after, "the limit of 16Gi on limits.memory is removed")
	}
}

test_a_removal_is_worded_as_what_happens_in_the_cluster if {
	every removal, text in {"pruned": "is removed", "left-behind": "stays in the cluster", "unknown": "may be removed"} {
		[msg] := sort(_messages([object.union(_change(_quota("16Gi"), null), {"removal": removal})], {}))
		contains(msg, text)
	}
}

test_a_scope_takes_pods_out_of_the_limit if {
	scoped := object.union(_quota("16Gi"), {"spec": {"scopes": ["Terminating"]}})
	_refused(_quota("16Gi"), scoped, "fewer pods")
	_free(scoped, _quota("16Gi"))
}

test_memory_means_requests_memory if {
	_free(
		_object("ResourceQuota", {"hard": {"memory": "64Gi"}}),
		_object("ResourceQuota", {"hard": {"requests.memory": "64Gi"}}),
	)
}

test_deleting_the_namespace_is_free if {
	_messages([_change(_quota("16Gi"), null)], {"namespaces": {"": {"shop": {"deleted": true}}}}) == set()
}

test_another_quota_may_take_over_if_it_is_no_larger if {
	deleted := [_change(_quota("16Gi"), null)]
	_messages(deleted, _leaving([_quota("32Gi")])) == set()
	count(_messages(deleted, _leaving([_quota("64Gi")]))) == 1
}

test_a_rename_is_free if {
	_messages([_change(_quota("64Gi"), null), _change(null, _quota("64Gi"))], _leaving([_quota("64Gi")])) == set()
}

test_limit_ranges if {
	pod := {"type": "Pod", "max": {"memory": "64Gi"}}
	container := {"type": "Container", "max": {"memory": "8Gi"}}
	_free(_range([pod, container]), _range([container, pod]))
	_refused(_range([pod, container]), _range([pod]), "max memory per Container")
	_refused(_range([pod]), _range([pod, {"type": "Container", "default": {"memory": "48Gi"}}]), "48Gi")
	_free(_range([{"type": "Container", "default": {"memory": "1Gi"}}]), null)
}

test_an_unresolved_figure_needs_approval_only_if_it_changed if {
	_refused(_quota("16Gi"), _quota("${MEMORY}"), "size is not known")
	_refused(_quota("${MEMORY}"), _quota("64Gi"), "64Gi")
	_free(_quota("${MEMORY}"), _object("ResourceQuota", {"hard": {"limits.memory": "${MEMORY}", "pods": 5}}))
}

test_an_unresolved_block_needs_approval if {
	change := _change(null, _object("ResourceQuota", {"hard": "${HARD}"}))
	count(_messages([object.union(change, {"unresolved": [["spec", "hard"]]})], {})) == 1
}

test_other_kinds_and_missing_fields_are_free if {
	_free(null, _object("Widget", {"hard": {"memory": "1Ti"}}))
	_free(null, {"kind": "ResourceQuota"})
}

_namespace := {"kind": "Namespace", "metadata": {"name": "shop"}}

_new_namespace(policies, parameters) := _messages([_change(null, _namespace)], {
	"namespaces": {"": {"shop": {"created": true, "policies": policies}}},
	"parameters": object.union({"requireQuota": true, "quotaKeys": ["limits.memory", "requests.memory"]}, parameters),
})

_scoped(scope) := object.union(_quota("8Gi"), {"spec": {"scopes": [scope]}})

test_a_new_namespace_needs_a_quota_for_all_its_pods if {
	by_class := {"scopeSelector": {"matchExpressions": [{"scopeName": "PriorityClass", "operator": "Exists"}]}}
	skipped := {"annotations": {"kustomize.toolkit.fluxcd.io/reconcile": "disabled"}}
	every policies in [
		[], [_quota(null)], [_scoped("Terminating")],
		[object.union(_quota("8Gi"), {"spec": by_class})],
		[object.union(_quota("8Gi"), {"metadata": skipped})],
		[_object("ResourceQuota", {"hard": {"pods": 5, "hugepages-2Mi": "1Gi"}})],
		[_range([{"type": "Container", "max": {"memory": "1Gi"}}])],
	] {
		count(_new_namespace(policies, {})) == 1
	}
	_new_namespace([_quota("8Gi")], {}) == set()
	_new_namespace([_scoped("Terminating"), _scoped("NotTerminating")], {}) == set()
}

test_the_quota_of_a_new_namespace_has_parameters if {
	requests := _object("ResourceQuota", {"hard": {"memory": "8Gi"}})
	_new_namespace([requests], {}) == set()
	count(_new_namespace([requests], {"quotaKeys": ["limits.memory"]})) == 1
	_new_namespace([], {"requireQuota": false}) == set()
}
