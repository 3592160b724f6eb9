apiVersion: v1
kind: Namespace
metadata: {name: payments}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all}
spec:
  podSelector: {}
---
apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec:
  hard:
    limits.memory: 8Gi
