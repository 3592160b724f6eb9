# METADATA
# title: Words for the parts of a Pod
package remit.lib.pods

# METADATA
# description: Names a container in a message, given the list of the Pod's spec that holds it.
container_name(field, container) := sprintf("%s %s", [_nouns[field], json.marshal(object.get(container, "name", ""))])

_nouns := {"containers": "container", "initContainers": "init container", "ephemeralContainers": "ephemeral container"}
