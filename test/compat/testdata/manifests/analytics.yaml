apiVersion: v1
kind: Namespace
metadata: {name: analytics-eu}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: analytics-eu}
spec:
  hard:
    limits.memory: 1500Gi
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: exporter, namespace: analytics-eu}
spec:
  replicas: 1
  selector:
    matchLabels: {app: exporter}
  template:
    metadata:
      labels: {app: exporter}
    spec:
      hostNetwork: true
      containers:
        - name: main
          image: registry.example.com/exporter:2.0.0
          securityContext: {privileged: true}
