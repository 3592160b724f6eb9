# METADATA
# title: The named GitRepositories follow a signed tag, and verify it
# description: |
#   Flux deploys only what the gate has passed for as long as its source follows the
#   gate's tag and checks the signature. Flux prefers a commit, a ref name or a semver
#   range to a tag, so none may be set. The rule does not guard the Secret's content.
# custom:
#   id: verified-sources
#   kinds: [source.toolkit.fluxcd.io/GitRepository]
#   fix: Keep ref.tag and verify as the policy names them.
#   admission:
#     allowExisting: false
#   setup:
#     sources: [{namespace: flux-system, name: flux-system, tag: remit/main, secret: remit-tag-key}]
#   parameters:
#     type: object
#     properties:
#       sources:
#         description: >-
#           Each GitRepository's namespace and name, the tag that it follows, the secret that
#           holds the public key and, to fix that too, its url.
#         type: array
#         default: []
#         items:
#           type: object
#           required: [namespace, name, tag, secret]
#           additionalProperties: false
#           properties:
#             namespace: {type: string, minLength: 1}
#             name: {type: string, minLength: 1}
#             tag: {type: string, minLength: 1}
#             secret: {type: string, minLength: 1}
#             url: {type: string, minLength: 1}
package remit.cluster.verified_sources

violation contains {"msg": msg, "path": path, "fix": fix, "patch": [{"op": "add", "path": path, "value": want}]} if {
	some [path, have, want] in _settings
	have != want
	field := concat(".", path)
	msg := sprintf("%s is %s, and the policy demands %s", [field, json.marshal(have), json.marshal(want)])
	fix := sprintf("Set %s to %s.", [field, want])
}

violation contains {"msg": msg, "path": path, "fix": fix, "patch": [{"op": "remove", "path": path}]} if {
	_sources != set()
	some field in ["commit", "name", "semver"]
	value := input.review.object.spec.ref[field]
	not value in {"", null}
	path := ["spec", "ref", field]
	msg := sprintf("spec.ref.%s is set, so Flux would not follow the signed tag", [field])
	fix := sprintf("Remove spec.ref.%s.", [field])
}

# A manifest that names no namespace may be applied to any.
_sources contains source if {
	some source in input.parameters.sources
	source.name == input.review.object.metadata.name
	object.get(input.review, "namespace", "") in {source.namespace, ""}
}

# Each setting is its path, the value that it has, and the value that it must have.
_settings contains [["spec", "ref", "tag"], have, source.tag] if {
	have := object.get(input.review.object, ["spec", "ref", "tag"], "")
	some source in _sources
}

_settings contains [["spec", "verify", "secretRef", "name"], have, source.secret] if {
	have := object.get(input.review.object, ["spec", "verify", "secretRef", "name"], "")
	some source in _sources
}

_settings contains [["spec", "url"], have, source.url] if {
	have := object.get(input.review.object, ["spec", "url"], "")
	some source in _sources
}

_settings contains [["spec", "verify", "mode"], have, "Tag"] if {
	_sources != set()
	have := object.get(input.review.object, ["spec", "verify", "mode"], "")
	have != "TagAndHEAD"
}
