package remit.forge.protected_paths_test

import data.remit.forge.protected_paths as rule

_count(file, approvals) := count(found) if {
	found := rule.violation with input as {
		"changes": [file],
		"pr": {"author": "pat", "pushers": ["pat"], "approvals": approvals, "teams": {"platform": ["pat", "quinn"]}},
		"parameters": {"paths": ["CODEOWNERS", ".github/workflows/**"], "team": "platform", "requireApproval": true},
	}
}

test_a_protected_file_needs_the_approval_even_from_a_member if {
	_count({"path": ".github/workflows/a/ci.yaml"}, []) == 1
	_count({"path": ".github/workflows/a/ci.yaml"}, ["quinn"]) == 0
}

test_renaming_it_away_counts if _count({"path": "OWNERS", "old_path": "CODEOWNERS"}, []) == 1

test_other_files_are_free if _count({"path": "apps/api.yaml", "old_path": ""}, []) == 0
