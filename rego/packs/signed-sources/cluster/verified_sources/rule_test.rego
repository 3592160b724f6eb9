package remit.cluster.verified_sources_test

import data.remit.cluster.verified_sources as rule

_source := {"namespace": "flux-system", "name": "fleet", "tag": "remit/main", "secret": "key", "url": "ssh://git/fleet"}

_verified := {
	"url": "ssh://git/fleet",
	"ref": {"branch": "main", "tag": "remit/main"},
	"verify": {"mode": "Tag", "secretRef": {"name": "key"}},
}

_fields(namespace, changes) := {concat(".", v.path) | some v in found} if {
	repository := {"metadata": {"name": "fleet"}, "spec": object.union(_verified, changes)}
	given := {"review": {"namespace": namespace, "object": repository}, "parameters": {"sources": [_source]}}
	found := rule.violation with input as given
}

test_a_verified_source_passes if {
	_fields("flux-system", {}) == set()
	_fields("flux-system", {"verify": {"mode": "TagAndHEAD"}}) == set()
}

test_verification_stays_on if {
	_fields("flux-system", {"verify": null}) == {"spec.verify.mode", "spec.verify.secretRef.name"}
	_fields("flux-system", {"verify": {"mode": "HEAD"}}) == {"spec.verify.mode"}
	_fields("", {"verify": {"secretRef": {"name": "mine"}}}) == {"spec.verify.secretRef.name"}
}

test_it_follows_nothing_else if {
	_fields("flux-system", {"ref": {"tag": "v1"}}) == {"spec.ref.tag"}
	_fields("flux-system", {"ref": {"name": "refs/heads/main"}}) == {"spec.ref.name"}
	_fields("flux-system", {"url": "ssh://git/mine"}) == {"spec.url"}
}

test_other_sources_are_free if _fields("shop", {"verify": null}) == set()
