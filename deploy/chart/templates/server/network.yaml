{{- if .Values.server.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: remit-server
spec:
  selector:
    app.kubernetes.io/name: remit-server
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: remit-server
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: http, protocol: TCP}
{{- if .Values.server.ingress.enabled }}
{{- $ingress := .Values.server.ingress }}
{{- $host := (urlParse .Values.server.url).hostname }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
  {{- with $ingress.annotations }}
  annotations:
    {{- toYaml . | nindent 4 }}
  {{- end }}
spec:
  {{- with $ingress.className }}
  ingressClassName: {{ . | quote }}
  {{- end }}
  {{- with $ingress.tlsSecret }}
  tls:
    - hosts: [{{ $host | quote }}]
      secretName: {{ . | quote }}
  {{- end }}
  rules:
    - host: {{ $host | quote }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service:
                name: remit-server
                port: {name: http}
{{- end }}
{{- end }}
