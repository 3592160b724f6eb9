{{- if and .Values.agent.enabled (hasPrefix "system-" .Values.agent.priorityClassName) }}
# GKE admits a Pod of a system priority class outside kube-system only where a quota covers that class.
# The figure leaves room for a rollout, and for Pods that are still ending.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
spec:
  hard:
    pods: {{ mul 5 .Values.agent.replicas | quote }}
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [{{ .Values.agent.priorityClassName }}]
{{- end }}
