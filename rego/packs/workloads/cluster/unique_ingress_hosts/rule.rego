# METADATA
# title: No two Ingresses have the same host
# description: |
#   An Ingress that names another's host can take its traffic. The Ingresses that
#   cert-manager makes for HTTP challenges share a host, so they need shareInNamespace.
# custom:
#   id: unique-ingress-hosts
#   kinds: [networking.k8s.io/Ingress]
#   fix: Use another host, or add your paths to the Ingress that has this one.
#   parameters:
#     type: object
#     properties:
#       shareInNamespace:
#         description: Whether the Ingresses of one namespace may share a host.
#         type: boolean
#         default: false
package remit.cluster.unique_ingress_hosts

violation contains {"msg": msg, "path": ["spec", "rules", i, "host"]} if {
	some i, rule in input.review.object.spec.rules
	not object.get(rule, "host", "") in {"", null}
	rivals := {name | some [name, host] in _taken; host == rule.host}
	rivals != set()
	msg := sprintf("the host %s is also used by Ingress %s", [rule.host, concat(", ", rivals)])
}

_taken contains [sprintf("%s/%s", [namespace, name]), rule.host] if {
	some namespace, objects in data.inventory.namespace
	some name, ingress in objects["networking.k8s.io/v1"].Ingress
	not _may_share(namespace, name)
	some rule in ingress.spec.rules
}

# The inventory files a manifest that names no namespace with the cluster-scoped objects.
_taken contains [name, rule.host] if {
	some name, ingress in data.inventory.cluster["networking.k8s.io/v1"].Ingress
	not _may_share("", name)
	some rule in ingress.spec.rules
}

_may_share(namespace, name) if [namespace, name] == [_namespace, input.review.object.metadata.name]

_may_share(namespace, _) if {
	input.parameters.shareInNamespace
	namespace == _namespace
}

_namespace := object.get(input.review, "namespace", "")
