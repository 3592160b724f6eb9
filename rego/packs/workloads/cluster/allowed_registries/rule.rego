# METADATA
# title: Images come from allowed registries
# description: |
#   Covers every container and image volume. A name is read as the runtime reads
#   it, so nginx is docker.io/library/nginx. An entry matches whole parts of a
#   name: ghcr.io/acme allows ghcr.io/acme/api, and not ghcr.io/acme-labs/api.
# custom:
#   id: allowed-registries
#   kinds: [Pod]
#   fix: Copy the image to an allowed registry, and use it from there.
#   setup:
#     registries: [registry.example.com, ghcr.io/acme]
#   parameters:
#     type: object
#     properties:
#       registries:
#         description: Registries, each with an optional path. A * stands for part of a host name or of a folder's.
#         type: array
#         items: {type: string, pattern: '^[\w*.-]+(:[0-9]+)?(/[\w*.-]+)*/?$'}
#         default: []
package remit.cluster.allowed_registries

import data.remit.lib.images
import data.remit.lib.pods

violation contains {"msg": msg, "path": path, "fix": fix} if {
	count(input.parameters.registries) > 0
	some [user, path, image] in _images
	not _allowed(image)
	msg := sprintf("%s uses %s, which is not from an allowed registry", [user, json.marshal(image)])
	fix := sprintf("Use an image from %s, copying it there if need be.", [concat(" or ", input.parameters.registries)])
}

_images contains [entry.name, array.concat(entry.path, ["image"]), object.get(entry.container, "image", "")] if {
	some entry in pods.containers(input.review.object)
}

_images contains ["a volume", ["spec", "volumes", i, "image", "reference"], volume.image.reference] if {
	some i, volume in input.review.object.spec.volumes
}

_allowed(image) if {
	name := images.parse(image).name
	some registry in input.parameters.registries
	some rest in ["", "/**"]
	glob.match(concat("", [trim_suffix(lower(registry), "/"), rest]), ["/"], name)
}
