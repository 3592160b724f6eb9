# The objects of a fixture are its inventory.
apiVersion: v1
kind: Namespace
metadata:
  name: shop
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: same-namespace
  namespace: shop
spec:
  podSelector: {}
  ingress:
    - from:
        - podSelector: {}
---
apiVersion: v1
kind: Namespace
metadata:
  name: search # want "has no NetworkPolicy"
