# METADATA
# title: Pods meet the baseline level of the Pod Security Standards
# description: |
#   Refuses the known ways for a Pod to take over its node, such as host
#   namespaces, host paths and privileged containers. Each finding ends with the
#   name of Kubernetes' check.
# custom:
#   id: pod-security-baseline
#   kinds: [Pod]
#   fix: Remove the setting that the finding names.
#   parameters:
#     type: object
#     properties:
#       version:
#         description: The version of the standard, such as v1.31. The newest that this copy knows is v1.37.
#         type: string
#         pattern: '^(latest|v?1\.(0|[1-9][0-9]*))$'
#         default: latest
#       without:
#         description: Checks to leave out, as in an override for one namespace.
#         type: array
#         default: []
#         items:
#           enum:
#             - appArmorProfile
#             - capabilities_baseline
#             - hostNamespaces
#             - hostPathVolumes
#             - hostPorts
#             - hostProbesAndHostLifecycle
#             - privileged
#             - procMount
#             - seLinuxOptions
#             - seccompProfile_baseline
#             - sysctls
#             - windowsHostProcess
package remit.cluster.pod_security_baseline

import data.remit.lib.podsecurity

violation contains found if some found in podsecurity.baseline(input.review.object, input.parameters)
