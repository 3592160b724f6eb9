# A change to a source that could not be rendered needs an approval, whatever the rules say.
package remit.forge_main

violations contains object.union(finding, _vouching) if {
	some source in _given.unknown_sources
	not _accepted(source)
	not _approved_by(_vouching_teams)
	check := {"id": "unknown-change", "fix": "Ask for an approval of this pull request."}
	ref := object.union(_ref({}), object.remove(object.get(source, "object", {}), ["apiVersion"]))
	finding := object.union(_finding(check, "deny", source.what, [], ref), object.filter(source, ["cluster", "file", "line"]))
}

_vouching := {"approvers": [], "undecided": true, "needs": needs} if {
	needs := [fact | some fact in array.concat(["approvals"], [concat("/", ["teams", team]) | some team in _vouching_teams]); _lacks(fact)]
	needs != []
} else := {"approvers": _vouching_teams}

_vouching_teams := [_config.unknown.team] if {
	_config.unknown.team
} else := teams if {
	some rule in _config.rules
	rule.id == "protected-paths"
	rule.enforcement != "off"
	teams := _approvers(rule, rule)
	teams != []
} else := sort({team | some rule in _config.rules; rule.enforcement != "off"; some team in _approvers(rule, rule)})

_accepted(source) if {
	count(object.get(source, "hides", [])) == 0
	not regex.match(`[\\%;]|(^|/)\.\.(/|$)`, source.source)
	some acceptance in _config.unknown.accept
	_starts_name(trim_right(acceptance.source, "/"), source.source)
}

_starts_name(prefix, name) if startswith(concat("", [name, "/"]), concat("", [prefix, "/"]))

_starts_name(prefix, name) if {
	startswith(name, concat("", [prefix, "@"]))
	strings.count(prefix, "/") > 2
}
