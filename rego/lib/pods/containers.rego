package remit.lib.pods

# METADATA
# description: |
#   Every container, init container and ephemeral container of a Pod, as a list of
#   {"container", "field", "path", "name"}. Name is words for a message.
containers(pod) := [{"container": container, "field": field, "path": ["spec", field, i], "name": name} |
	some field in ["initContainers", "containers", "ephemeralContainers"]
	some i, container in pod.spec[field]
	is_object(container)
	name := container_name(field, container)
]
