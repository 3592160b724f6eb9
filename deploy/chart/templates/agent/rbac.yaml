{{- if .Values.agent.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
---
# Enough for the shipped rules. For a rule about another kind, the agent prints
# the grant that it lacks.
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: remit-agent
rules:
  # Its own webhook. It creates by server-side apply, so the name limits that too.
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingwebhookconfigurations]
    resourceNames: [remit]
    verbs: [get, create, patch, update]
  # To notice new kinds.
  - apiGroups: [apiextensions.k8s.io]
    resources: [customresourcedefinitions]
    verbs: [list, watch]
  # What rules read beside the object under review.
  - apiGroups: [""]
    resources: [namespaces]
    verbs: [get, list, watch]
  - apiGroups: [networking.k8s.io]
    resources: [networkpolicies]
    verbs: [list, watch]
  - apiGroups: [cilium.io]
    resources: [ciliumnetworkpolicies, ciliumclusterwidenetworkpolicies]
    verbs: [list, watch]
  # The audit lists. Admission gets a Pod's owners.
  - apiGroups: [""]
    resources: [pods, podtemplates, limitranges, resourcequotas]
    verbs: [list]
  - apiGroups: [""]
    resources: [replicationcontrollers]
    verbs: [get, list]
  - apiGroups: [apps]
    resources: [daemonsets, deployments, replicasets, statefulsets]
    verbs: [get, list]
  - apiGroups: [batch]
    resources: [cronjobs, jobs]
    verbs: [get, list]
  - apiGroups: [argoproj.io]
    resources: [rollouts]
    verbs: [get, list]
  # Why a StatefulSet, DaemonSet or Job gets no Pods, which only an Event says.
  - apiGroups: [""]
    resources: [events]
    verbs: [list]
  # The audit's results.
  - apiGroups: [openreports.io]
    resources: [reports, clusterreports]
    resourceNames: [remit]
    verbs: [list, create, patch, delete]
  - apiGroups: [wgpolicyk8s.io]
    resources: [policyreports, clusterpolicyreports]
    resourceNames: [remit]
    verbs: [list, create, patch, delete]
  # The reconcilers' status, and where their manifests come from.
  - apiGroups: [kustomize.toolkit.fluxcd.io]
    resources: [kustomizations]
    verbs: [get, list, watch]
  - apiGroups: [helm.toolkit.fluxcd.io]
    resources: [helmreleases]
    verbs: [get, list, watch]
  - apiGroups: [argoproj.io]
    resources: [applications]
    verbs: [get, list, watch]
  - apiGroups: [source.toolkit.fluxcd.io]
    resources: [buckets, externalartifacts, gitrepositories, helmcharts, helmrepositories, ocirepositories]
    verbs: [get]
  {{- with .Values.agent.extraRules }}
  {{- toYaml . | nindent 2 }}
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: remit-agent
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: remit-agent
subjects:
  - kind: ServiceAccount
    name: remit-agent
    namespace: {{ .Release.Namespace }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
rules:
  # By name, because the server's signing key may live in this namespace.
  - apiGroups: [""]
    resources: [secrets]
    resourceNames: [remit-agent-state, remit-agent-tls]
    verbs: [get, create, patch, update]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [create]
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    resourceNames: [remit-agent]
    verbs: [get, update]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: Role
  name: remit-agent
subjects:
  - kind: ServiceAccount
    name: remit-agent
    namespace: {{ .Release.Namespace }}
{{- end }}
