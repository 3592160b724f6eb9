# Input: a forge rule's input without parameters, and optionally "now".
package remit.forge_main

# A rule runs once for each setting that the changed objects have, and sees only those objects.
violations contains finding if {
	some rule in _config.rules
	settings := _settings(rule)
	some setting in _distinct(rule, settings)
	setting.enforcement != "off"
	objects := [change | some i, change in input.objects; settings[i] == setting]
	given := object.union(object.filter(input, ["pr", "changes", "namespaces", "claimed"]), {"objects": objects, "parameters": setting.parameters})
	some found in _run(rule["package"], given)
	violation := _as_object(found)
	change := _change(objects, violation)
	finding := object.union(_finding(rule, setting.enforcement, found, [], _ref(_subject(change))), {
		"cluster": _text(change, ["cluster"]),
		"file": _first([_text(violation, ["file"]), _text(change, ["file"])]),
		"line": object.get(violation, "line", object.get(change, "line", 0)),
		"approvers": object.get(violation, "approvers", []),
	})
}

# A query that was given nothing to judge must not read as a pass.
violations contains _finding({"id": "remit", "fix": fix}, "deny", "the input holds no pull request", [], _ref({})) if {
	not input.pr
	fix := "Send the input that remit pr saves with --save-facts."
}

# Only remit pr can tell whether a rule looked at a fact that the forge would not give.
violations contains _finding({"id": "remit", "fix": fix}, "deny", msg, [], _ref({})) if {
	some fact in input.unknown
	fact in {"author", "pushers", "approvals"}
	msg := sprintf("the input does not know the %s", [fact])
	fix := "Replay it with remit pr --facts."
}

_settings(rule) := {i: _setting(rule, rule.enforcement, place) |
	some i, change in input.objects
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
