{{- if .Values.agent.enabled }}
apiVersion: v1
kind: Service
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: remit-agent
spec:
  selector:
    app.kubernetes.io/name: remit-agent
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 9090, targetPort: metrics}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: remit-agent
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: webhook, protocol: TCP}
      {{- with .Values.agent.webhookPeers }}
      from:
        {{- toYaml . | nindent 8 }}
      {{- end }}
    - ports:
        - {port: metrics, protocol: TCP}
      from:
        - namespaceSelector: {}
{{- end }}
