# Input: a forge rule's input without parameters, and optionally "now" and "unknown". Saved facts are such an input.
package remit.forge_main

# A rule runs once for each setting that the changed objects have, and sees only those objects.
violations contains finding if {
	some rule in _config.rules
	settings := _settings(rule)
	some setting in _distinct(rule, settings)
	setting.enforcement != "off"
	objects := [change | some i, change in _objects; settings[i] == setting]
	given := object.union(_given, {"objects": objects, "parameters": setting.parameters})
	some finding in _judgement(rule, setting, given, _unresolved_met(rule, given))
}

_judgement(rule, setting, given, unresolved) := {_undecided(rule, setting, fact) | some fact in needs} if {
	needs := _needs(rule, given, unresolved)
	needs != set()
} else := {_located(rule, setting, given.objects, found) |
	some found in (_run(rule["package"], given) | _unapproved(rule, given, unresolved))
}

_located(rule, setting, objects, found) := object.union(_finding(rule, setting.enforcement, found, [], _ref(_subject(change))), {
	"cluster": _text(change, ["cluster"]),
	"file": _first([_text(violation, ["file"]), _text(change, ["file"])]),
	"line": object.get(violation, "line", object.get(change, "line", 0)),
	"approvers": object.get(violation, "approvers", []),
}) if {
	violation := _as_object(found)
	change := _change(objects, violation)
}

# A query that was given nothing to judge must not read as a pass.
violations contains _finding({"id": "remit", "fix": fix}, "deny", "the input holds no pull request", [], _ref({})) if {
	not is_object(object.get(input, "pr", null))
	fix := "Send the input that remit pr saves with --save-facts."
}

# As in Go, what the input leaves out is empty. Left undefined, it would keep a rule from firing.
_given := object.union(object.filter(input, ["namespaces"]), {
	"pr": object.union(
		_filled(object.get(input, "pr", null), {"author": "", "pushers": [], "approvals": [], "teams": {}}),
		{"teams": {team: [] | some team, null in input.pr.teams}},
	),
	"unknown_sources": [_filled(u, {"source": "", "what": "", "cluster": "", "file": "", "line": 0}) | some u in input.unknown_sources],
	"now": _now,
	"changes": [_filled(file, {"path": "", "old_path": "", "status": "", "owners": []}) | some file in input.changes],
	"claimed": _filled(object.get(input, "claimed", null), {"title": "", "body": "", "labels": [], "commit_authors": [], "trailers": {}}),
})

_objects := [_filled(change, {"before": null, "after": null, "cluster": "", "file": "", "line": 0}) | some change in input.objects]

_filled(value, empty) := object.union(empty, {key: field | some key, field in value; field != null})

_settings(rule) := {i: _setting(rule, rule.enforcement, place) |
	some i, change in _objects
	ref := _ref(_subject(change))
	group := _group_version(_text(_subject(change), ["apiVersion"]))[0]
	place := _place(_text(change, ["cluster"]), _namespace_of(group, ref))
	not _excludes(rule.scope, place)
	not _exempt(rule, place, ref)
}

_distinct(rule, settings) := {{"enforcement": rule.enforcement, "parameters": rule.parameters}} | {setting | some setting in settings}

_subject(change) := change.after if {
	is_object(change.after)
} else := change.before if {
	is_object(change.before)
} else := {}

_change(objects, violation) := objects[violation.object] if {
	objects[violation.object]
} else := {}
