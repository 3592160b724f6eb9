# METADATA
# title: No container runs privileged
# description: A privileged container has every capability and every device of its node.
# custom:
#   id: no-privileged
#   kinds: [Pod]
#   fix: >-
#     Remove securityContext.privileged. If the container needs a particular
#     capability, list that one under securityContext.capabilities.add.
package remit.cluster.no_privileged

import data.remit.lib.pods

violation contains {"msg": msg, "path": path, "patch": [{"op": "remove", "path": path}]} if {
	some field in {"containers", "initContainers", "ephemeralContainers"}
	some i, container in input.review.object.spec[field]
	value := container.securityContext.privileged
	not value in {false, null, ""}
	path := ["spec", field, i, "securityContext", "privileged"]
	msg := sprintf("%s sets privileged to %s, which gives it full control of the node", [
		pods.container_name(field, container),
		json.marshal(value),
	])
}
