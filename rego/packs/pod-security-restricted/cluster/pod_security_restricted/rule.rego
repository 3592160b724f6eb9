# METADATA
# title: Pods meet the restricted level of the Pod Security Standards
# description: |
#   Demands all that the baseline level does, and that containers run without
#   root, capabilities or privilege escalation, under a seccomp profile. Each
#   finding ends with the name of Kubernetes' check.
# custom:
#   id: pod-security-restricted
#   kinds: [Pod]
#   fix: Change the setting that the finding names.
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
#             - allowPrivilegeEscalation
#             - capabilities_restricted
#             - procMount_restricted
#             - restrictedVolumes
#             - runAsNonRoot
#             - runAsUser
#             - seccompProfile_restricted
package remit.cluster.pod_security_restricted

import data.remit.lib.podsecurity

violation contains found if some found in podsecurity.restricted(input.review.object, input.parameters)
