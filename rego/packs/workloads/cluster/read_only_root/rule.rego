# METADATA
# title: Containers have a read-only root file system
# description: |
#   An intruder then cannot replace the container's programs. Windows Pods, which
#   lack the setting, and the ephemeral containers of kubectl debug are left alone.
# custom:
#   id: read-only-root
#   kinds: [Pod]
#   fix: Set securityContext.readOnlyRootFilesystem to true, and mount an emptyDir where the container writes.
#   parameters:
#     type: object
#     properties:
#       initContainers:
#         description: Whether init containers need it too.
#         type: boolean
#         default: true
package remit.cluster.read_only_root

import data.remit.lib.pods

violation contains {"msg": msg, "path": path, "patch": [{"op": "add", "path": path, "value": true}]} if {
	object.get(input.review.object, ["spec", "os", "name"], "") != "windows"
	some entry in pods.containers(input.review.object)
	entry.field in ({"containers"} | {"initContainers" | input.parameters.initContainers})
	object.get(entry.container, ["securityContext", "readOnlyRootFilesystem"], false) != true
	msg := sprintf("%s can write to its root file system", [entry.name])
	path := array.concat(entry.path, ["securityContext", "readOnlyRootFilesystem"])
}
