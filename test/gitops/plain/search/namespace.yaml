apiVersion: v1
kind: Namespace
metadata:
  name: search
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: compute
  namespace: search
spec:
  hard:
    requests.memory: 1024Gi
    limits.memory: 1.1T
---
apiVersion: v1
kind: LimitRange
metadata:
  name: containers
  namespace: search
spec:
  limits:
    - type: Container
      default: {memory: 1e9}
      max: {memory: 2Ti}
