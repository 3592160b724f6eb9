%YAML 1.2
---
apiVersion: v1
kind: ConfigMap
metadata: {name: settings}
data:
  script: |
    ---
    hostNetwork: true
...
apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  hostNetwork: On # want
...
