package remit.lib.authority_test

import data.remit.lib.authority

_pr(author, pushers, approvals) := {
	"author": author, "pushers": pushers, "approvals": approvals,
	"teams": {"platform": ["pat", "quinn"], "acme/platform": ["pat", "quinn"]},
}

test_a_member_approved if {
	authority.granted("platform") with input.pr as _pr("alice", ["alice"], ["pat"])
}

test_a_stranger_approved if {
	not authority.granted("platform") with input.pr as _pr("alice", ["alice"], ["bob"])
}

test_members_made_it if {
	authority.granted("platform") with input.pr as _pr("pat", ["pat", "quinn"], [])
}

test_a_stranger_pushed_to_the_branch_of_a_member if {
	not authority.granted("platform") with input.pr as _pr("pat", ["pat", "alice"], [])
}

test_a_member_pushed_to_the_branch_of_a_stranger if {
	not authority.granted("platform") with input.pr as _pr("alice", ["pat"], [])
}

test_the_approval_can_be_required if {
	not authority.granted("platform") with input as {
		"pr": _pr("pat", ["pat"], []),
		"parameters": {"requireApproval": true},
	}
}

test_a_missing_team_grants_nothing if {
	not authority.granted("networking") with input.pr as _pr("pat", ["pat"], ["quinn"])
}

test_one_person_is_one_approval if {
	owners := ["pat", "acme/platform"]
	not authority.approved_by_owners(owners, 2) with input.pr as _pr("alice", [], ["pat"])
	authority.approved_by_owners(owners, 2) with input.pr as _pr("alice", [], ["pat", "quinn"])
}

test_a_person_named_like_a_team_is_not_that_team if {
	not authority.approved_by_owners(["platform"], 1) with input.pr as _pr("alice", [], ["pat"])
}
