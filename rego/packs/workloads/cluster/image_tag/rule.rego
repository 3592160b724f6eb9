# METADATA
# title: Images name a version
# description: |
#   An image with no tag, or with latest, changes without a commit, so git no
#   longer says what runs. An image that has a digest passes whatever its tag.
# custom:
#   id: image-tag
#   kinds: [Pod]
#   fix: Write the image as NAME:VERSION or NAME@sha256:DIGEST.
#   parameters:
#     type: object
#     properties:
#       movingTags:
#         description: The tags that do not name a version.
#         type: array
#         items: {type: string, minLength: 1}
#         default: [latest]
package remit.cluster.image_tag

import data.remit.lib.images
import data.remit.lib.pods

violation contains {"msg": msg, "path": array.concat(entry.path, ["image"])} if {
	some entry in pods.containers(input.review.object)
	image := object.get(entry.container, "image", "")
	not _names_a_version(image)
	msg := sprintf("%s uses %s, %s", [entry.name, json.marshal(image), _fault(image)])
}

_names_a_version(image) if images.parse(image).digest != ""

_names_a_version(image) if {
	tag := images.parse(image).tag
	tag != ""
	not tag in input.parameters.movingTags
}

_fault(image) := "which has no tag" if {
	images.parse(image).tag == ""
} else := "whose tag does not name a version" if {
	images.parse(image)
} else := "which is not an image name"
