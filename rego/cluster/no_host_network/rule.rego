# METADATA
# title: Pods stay off the host network
# description: |
#   On the host network, every container of a Pod, init and ephemeral ones
#   included, can reach the node's own services, and NetworkPolicies do not hold it.
# custom:
#   id: no-host-network
#   kinds: [Pod]
#   fix: Remove hostNetwork and expose the port through a Service.
package remit.cluster.no_host_network

violation contains {"msg": msg, "path": path, "patch": [{"op": "remove", "path": path}]} if {
	value := input.review.object.spec.hostNetwork
	not value in {false, null, ""}
	path := ["spec", "hostNetwork"]
	msg := sprintf("hostNetwork is %s, which puts the Pod on the node's own network", [json.marshal(value)])
}
