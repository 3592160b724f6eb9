{{- if .Values.agent.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: remit-agent-settings
  namespace: {{ .Release.Namespace }}
data:
  {{- include "remit.agent.settings" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: remit-trust
  namespace: {{ .Release.Namespace }}
data:
  {{- dict "signing.pub" .Values.trust | toYaml | nindent 2 }}
{{- end }}
