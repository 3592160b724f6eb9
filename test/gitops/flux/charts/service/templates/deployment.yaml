apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ .Release.Name }}
  namespace: {{ .Release.Namespace }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {app: {{ .Release.Name }}}
  template:
    metadata:
      labels: {app: {{ .Release.Name }}}
    spec:
      hostNetwork: {{ .Values.hostNetwork }}
      containers:
        - name: service
          image: {{ .Values.image.name }}:{{ .Values.image.tag }}
          resources:
            requests: {cpu: 100m, memory: {{ .Values.memory }}}
            limits: {cpu: "1", memory: {{ .Values.memory }}}
