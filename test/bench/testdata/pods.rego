# The benchmark gives each template in policies.yaml that imports it a copy of this library.
package lib.pods

containers contains c if {
	some field in ["containers", "initContainers", "ephemeralContainers"]
	some c in input.review.object.spec[field]
	not exempt(c.image)
}

exempt(image) if {
	some pattern in input.parameters.exemptImages
	glob.match(pattern, [], image)
}
