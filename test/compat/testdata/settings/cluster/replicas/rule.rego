# METADATA
# title: A Deployment has two replicas or more
# custom:
#   id: enough-replicas
#   kinds: [apps/Deployment]
#   fix: Set replicas to 2 or more.
package remit.cluster.replicas

violation contains {"msg": "there is one replica", "path": ["spec", "replicas"]} if {
	input.review.object.spec.replicas < 2
}
