package remit.forge.protected_deletions_test

import data.remit.forge.protected_deletions as rule

_claim := {"kind": "PersistentVolumeClaim", "metadata": {"name": "data", "namespace": "shop"}}

_messages(change, approvals) := [v.msg | some v in found] if {
	found := rule.violation with input as {
		"objects": [object.union({"before": _claim, "after": null}, change)],
		"pr": {"author": "alice", "pushers": ["alice"], "approvals": approvals, "teams": {}},
		"parameters": {"kinds": ["PersistentVolumeClaim"], "owners": {}, "team": "platform"},
	}
}

test_a_renamed_unit_deletes_what_stays_in_git if {
	[msg] := _messages({"after": _claim, "removal": "pruned"}, [])
	startswith(msg, "its unit is renamed")
}

test_a_removal_that_is_not_known_to_be_harmless_counts if {
	every removal in ["unmanaged", "unknown"] {
		[msg] := _messages({"removal": removal}, [])
		contains(msg, "may be deleted")
	}
}

test_the_owners_of_the_file_own_the_object if {
	owned := {"owner_groups": [{"path": "data.yaml", "owners": ["dana"], "required": 1}]}
	[msg] := _messages(owned, [])
	endswith(msg, "its owner, dana")
	_messages(owned, ["dana"]) == []
}
