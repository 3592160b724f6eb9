# Facts that the forge did not give, and values that are not in the repository.
# _facts and _texts, which are generated, say what a rule looks at for one input.
package remit.forge_main

_undecided(rule, setting, fact) := object.union(_located(rule, setting, [], found), {"undecided": true, "needs": [fact]}) if {
	found := {
		"msg": sprintf("the rule needs %s, which the input does not hold", [_describe(fact)]),
		"fix": "Add that to the input, or run remit pr again.",
	}
}

_describe(fact) := sprintf("the members of the team %s", [trim_prefix(fact, "teams/")]) if {
	startswith(fact, "teams/")
} else := sprintf("the %s", [fact])

# The unknown facts that the rule looks at, or that an approval of its unresolved values depends on.
_needs(rule, given, unresolved) := {fact | some fact in (looked_at | for_approval); _lacks(fact)} if {
	looked_at := {fact |
		_lacks_any
		some path in _facts(rule["package"], given)
		some fact in _facts_at(rule, _below_pr(path))
	}
	for_approval := {fact |
		unresolved != []
		some fact in array.concat(["approvals"], [concat("/", ["teams", team]) | some team in _approvers(rule, given)])
	}
}

_lacks_any if count(input.unknown) > 0

_lacks_any if _lacks("target")

_lacks("target") if _text(_given, ["pr", "target"]) == ""

_lacks(fact) if {
	not startswith(fact, "teams/")
	fact in input.unknown
}

_lacks(fact) if {
	startswith(fact, "teams/")
	"teams/*" in input.unknown
	not trim_prefix(fact, "teams/") in object.keys(_given.pr.teams)
}

# A path ends at its first step that is not a name. All that lies beneath then counts as read.
_below_pr(path) := array.slice(names, 1, count(names)) if {
	names := array.slice(path, 0, min({count(path)} | {i | some i, step in path; not is_string(step)}))
	array.slice(names, 0, 1) in {[], ["pr"]}
}

_facts_at(rule, path) := {concat("/", ["teams", path[1]])} if {
	path[0] == "teams"
	count(path) > 1
} else := union({people, target, teams}) if {
	people := {fact |
		some fact in ["author", "pushers", "approvals"]
		array.slice(path, 0, 1) in {[], [fact]}
		_can_read(rule, ["pr", fact])
	}
	target := {"target" | array.slice(path, 0, 1) in {[], ["target"]}; ["pr", "target"] == array.slice(_read_sets[rule["package"]][_], 0, 2)}
	teams := {fact | path in {[], ["teams"]}; some fact in _team_facts(rule)}
}

_team_facts(rule) := {concat("/", ["teams", team]) | some team in _named_teams(rule)} | {"teams" | _can_read(rule, ["pr", "teams", null])}

_named_teams(rule) := {leaf[2] |
	some leaf in _read_sets[rule["package"]]
	array.slice(leaf, 0, 2) == ["pr", "teams"]
	is_string(leaf[2])
}

# The values that the change sets, that cannot be resolved, and that the rule gets as far as reading.
_unresolved_met(rule, given) := [value | some value in readable; _met(value, texts)] if {
	readable := [{"object": i, "path": path, "text": _text_at(change.after, path)} |
		some i, change in given.objects
		some path in change.unresolved
		not _handles_unresolved(rule, sprintf("%d", [i]))
		_can_read(rule, array.concat(["objects", sprintf("%d", [i]), "after"], path))
	]
	texts := {text | readable != []; some text in _texts(rule["package"], given)}
}

_handles_unresolved(rule, position) if {
	some leaf in _read_sets[rule["package"]]
	array.slice(leaf, 0, 3) in {["objects", null, "unresolved"], ["objects", position, "unresolved"]}
}

# Without a placeholder to watch for, a value that the rule can read counts as read.
_met(value, _) if value.text == ""

_met(value, texts) if value.text in texts

_text_at(document, path) := text if {
	walk(document, [found, text])
	is_string(text)
	[sprintf("%v", [step]) | some step in found] == path
} else := ""

_strings(collections) := {value | some collection in collections; some value in collection; is_string(value)}

_unapproved(rule, given, unresolved) := {{
	"msg": "the rule reads a value that this change sets and that cannot be resolved, so the change needs an approval",
	"fix": "Write the value out, or ask for an approval of this pull request.",
	"object": value.object, "path": value.path, "approvers": teams,
} |
	some value in unresolved
	teams := _approvers(rule, given)
	not _approved_by(teams)
}

# The teams that a rule names, in its Rego or in its parameter team.
_approvers(rule, given) := array.concat(sort(named), [team | team := _text(given.parameters, ["team"]); not team in (named | {""})]) if {
	named := _named_teams(rule)
}

_approved_by([]) if _given.pr.approvals != []

_approved_by(teams) if {
	some team in teams
	some login in _given.pr.teams[team]
	login in _given.pr.approvals
}
