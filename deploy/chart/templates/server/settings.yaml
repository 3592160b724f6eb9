{{- if .Values.server.enabled }}
apiVersion: v1
kind: ConfigMap
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
data:
  {{- include "remit.server.settings" . | nindent 2 }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: remit-server-files
  namespace: {{ .Release.Namespace }}
{{- $files := dict }}
{{- with include "remit.server.routing" . }}{{ $_ := set $files "routing.yaml" (printf "%s\n" .) }}{{ end }}
{{- with include "remit.server.signIn" . }}{{ $_ := set $files "sign-in.yaml" (printf "%s\n" .) }}{{ end }}
{{- with .Values.trust }}{{ $_ := set $files "signing.pub" . }}{{ end }}
{{- with $files }}
data:
  {{- toYaml . | nindent 2 }}
{{- end }}
{{- end }}
