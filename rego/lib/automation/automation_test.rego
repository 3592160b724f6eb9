package remit.lib.automation_test

import data.remit.lib.automation

_pod(container) := {"apiVersion": "v1", "kind": "Pod", "spec": {"containers": [container]}}

_bump := {"before": _pod({"image": "shop/api:1"}), "after": _pod({"image": "shop/api:2"})}

_waived(overrides) if {
	facts := {
		"pr": {"author": "renovate[bot]", "pushers": ["renovate[bot]"]},
		"changes": [{"path": "api.yaml", "coverage": "judged"}],
		"objects": [_bump],
	}
	automation.image_update_by(["Renovate[bot]"]) with input as object.union(facts, overrides)
}

test_a_new_tag_from_a_bot if _waived({})

test_nobody_else_took_part if {
	not _waived({"pr": {"author": "alice"}})
	not _waived({"pr": {"pushers": ["renovate[bot]", "alice"]}})
}

test_nothing_else_changes if {
	every after in [null, _pod({"image": "other/api:2"}), _pod({"image": "shop/api:2", "args": ["x"]}), _bump.before] {
		not _waived({"objects": [_bump, {"before": _bump.before, "after": after}]})
	}
	not _waived({"objects": []})
}

test_nothing_is_unknown if {
	not _waived({"unknown_sources": [{"source": "https://charts.example.com"}]})
	not _waived({"objects": [object.union(_bump, {"unresolved": [["spec", "nodeName"]]})]})
	every coverage in ["unknown", "unused"] {
		not _waived({"changes": [{"path": "a", "coverage": coverage}]})
	}
}

_unit(version, kind, before, after) := {
	"before": {"apiVersion": version, "kind": kind, "spec": before},
	"after": {"apiVersion": version, "kind": kind, "spec": after},
}

_release(before, after) := _unit("helm.toolkit.fluxcd.io/v2", "HelmRelease", {"values": before}, {"values": after})

_application(before, after) := _unit(
	"argoproj.io/v1alpha1", "Application",
	{"source": {"kustomize": {"images": [before]}}}, {"source": {"kustomize": {"images": [after]}}},
)

test_tags_that_a_unit_sets if {
	automation.retags(_release({"image": {"tag": "1"}}, {"image": {"tag": "2"}}))
	not automation.retags(_release({"image": {"repository": "a"}}, {"image": {"repository": "b"}}))
	automation.retags(_application("api=shop/api:1", "api=shop/api:2"))
	not automation.retags(_application("api=shop/api:1", "web=shop/api:1"))
	automation.retags(_unit(
		"kustomize.toolkit.fluxcd.io/v1", "Kustomization",
		{"images": [{"name": "api", "newTag": "1"}]}, {"images": [{"name": "api", "newTag": "2"}]},
	))
}
