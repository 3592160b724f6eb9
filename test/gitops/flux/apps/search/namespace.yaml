apiVersion: v1
kind: Namespace
metadata: {name: search}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {name: deny-all, namespace: search}
spec:
  podSelector: {}
