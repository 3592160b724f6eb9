apiVersion: v1
kind: ResourceQuota
metadata:
  name: within-the-cap
spec:
  hard:
    memory: 1024Gi
    requests.memory: 107374182400m
    limits.memory: 1e9
    requests.storage: 20Ti
---
apiVersion: v1
kind: ResourceQuota
metadata:
  name: above-the-cap
spec:
  hard:
    memory: 1099511627777 # want "above the hard cap of 1Ti"
    requests.memory: 1.1T # want "above the hard cap of 1Ti"
    limits.memory: 64GB # want "is not a quantity"
---
apiVersion: v1
kind: LimitRange
metadata:
  name: containers
spec:
  limits:
    - type: Container
      default:
        memory: 512Mi
      max:
        memory: 2Ti # want "above the hard cap of 1Ti"
