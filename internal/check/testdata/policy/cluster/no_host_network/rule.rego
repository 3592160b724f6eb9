# METADATA
# title: Pods stay off the host network
# custom:
#   id: no-host-network
#   kinds: [Pod]
#   fix: Remove hostNetwork and expose the port through a Service.
package remit.cluster.no_host_network

violation contains {"msg": "hostNetwork is true", "path": ["spec", "hostNetwork"]} if {
	input.review.object.spec.hostNetwork
}
