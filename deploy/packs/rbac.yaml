# What the agent reads for the rules of the packs, beyond what deploy/agent grants.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remit-agent-packs
rules:
  # The workloads pack.
  - apiGroups: [""]
    resources: [services]
    verbs: [list]
  - apiGroups: [apps]
    resources: [deployments, statefulsets]
    verbs: [list, watch]
  - apiGroups: [autoscaling]
    resources: [horizontalpodautoscalers]
    verbs: [list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [ingresses]
    verbs: [list, watch]
  - apiGroups: [policy]
    resources: [poddisruptionbudgets]
    verbs: [list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [helmcharts, ocirepositories]
    verbs: [list, watch]
  # The signed-sources pack.
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [gitrepositories]
    verbs: [list]
  # The rbac pack.
  - apiGroups: [rbac.authorization.k8s.io]
    resources: [roles, clusterroles, rolebindings, clusterrolebindings]
    verbs: [list]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remit-agent-packs
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: remit-agent-packs
subjects:
  - kind: ServiceAccount
    name: remit-agent
    namespace: remit-system
