# METADATA
# title: Long-running containers have probes
# description: |
#   Without a readiness probe a rollout goes on though the new Pods do not work,
#   and without a liveness probe a stuck one is never restarted. Pods that run
#   to completion, as a Job's do, and init containers are left alone.
# custom:
#   id: probes-required
#   kinds: [Pod]
#   fix: Give the container each probe that the finding names.
#   parameters:
#     type: object
#     properties:
#       probes:
#         description: The probes that every container needs.
#         type: array
#         items: {enum: [readinessProbe, livenessProbe, startupProbe]}
#         default: [readinessProbe, livenessProbe]
package remit.cluster.probes_required

import data.remit.lib.pods

violation contains {"msg": msg, "path": array.concat(entry.path, [probe]), "fix": fix} if {
	not object.get(input.review.object, ["spec", "restartPolicy"], "") in {"Never", "OnFailure"}
	some entry in pods.containers(input.review.object)
	entry.field == "containers"
	some probe in ["readinessProbe", "livenessProbe", "startupProbe"]
	probe in input.parameters.probes
	not _has_probe(entry.container, probe)
	msg := sprintf("%s has no %s", [entry.name, probe])
	fix := sprintf("Add one that suits the container, such as %s: {httpGet: {path: /healthz, port: 8080}}", [probe])
}

_has_probe(container, probe) if {
	some action in ["httpGet", "tcpSocket", "exec", "grpc"]
	is_object(container[probe][action])
}
