package remit.forge.owner_approval_test

import data.remit.forge.owner_approval as rule

_messages(file, approvals) := {v.msg | some v in found} if {
	found := rule.violation with input as {
		"changes": [file],
		"pr": {"author": "pat", "pushers": ["pat"], "approvals": approvals, "teams": {"acme/platform": ["pat", "quinn"]}},
	}
}

_owned := {"path": "limits/a.yaml", "owners": ["acme/platform", "bob"]}

test_an_owner_must_approve_even_if_one_wrote_it if {
	_messages(_owned, ["carol"]) == {"limits/a.yaml needs an approval from its owners: acme/platform, bob"}
}

test_a_person_or_a_member_will_do if {
	_messages(_owned, ["bob"]) == set()
	_messages(_owned, ["quinn"]) == set()
}

test_a_file_without_owners_is_free if {
	_messages({"path": "a", "owners": []}, []) == set()
	_messages({"path": "a"}, []) == set()
}

test_each_group_needs_its_own_approvals if {
	file := object.union(_owned, {"owner_groups": [
		{"path": "limits/a.yaml", "owners": ["bob"], "required": 1},
		{"path": "old/a.yaml", "owners": ["bob", "acme/platform"], "required": 2},
		{"path": "old/a.yaml", "owners": ["carol"], "required": 0},
	]})
	_messages(file, ["bob"]) == {"old/a.yaml needs 2 approvals from its owners: bob, acme/platform"}
	_messages(file, ["bob", "quinn"]) == set()
}

_patched := {
	"before": {"kind": "ResourceQuota", "spec": 1},
	"after": {"kind": "ResourceQuota", "spec": 2},
	"owner_groups": [{"path": "quota.yaml", "owners": ["acme/platform", "bob"], "required": 1}],
}

_object_messages(overrides) := {v.msg | some v in found} if {
	facts := {
		"changes": [{"path": "kustomization.yaml", "owners": []}],
		"objects": [_patched],
		"pr": {"author": "pat", "pushers": ["pat"], "approvals": [], "teams": {"acme/platform": []}},
		"parameters": {"objectKinds": ["*"]},
	}
	found := rule.violation with input as object.union(facts, overrides)
}

test_an_object_needs_the_owners_of_the_file_that_defines_it if {
	[msg] := sort(_object_messages({}))
	contains(msg, "defined in quota.yaml and this change alters it")
	_object_messages({"pr": {"approvals": ["bob"]}}) == set()
}

test_owners_are_asked_once if count(_object_messages({"changes": [_owned]})) == 1

test_the_kinds_are_a_parameter if _object_messages({"parameters": {"objectKinds": ["*Policy"]}}) == set()

_pod(image) := {"kind": "Pod", "spec": {"containers": [{"image": image}]}}

test_a_listed_bot_changes_image_tags_freely if {
	update := {
		"changes": [object.union(_owned, {"coverage": "judged"})],
		"objects": [{"before": _pod("api:1"), "after": _pod("api:2")}],
		"pr": {"author": "updater", "pushers": ["updater"]},
	}
	count(_object_messages(update)) == 1
	_object_messages(object.union(update, {"parameters": {"bots": ["updater"]}})) == set()
}
