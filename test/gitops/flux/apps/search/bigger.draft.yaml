apiVersion: v1
kind: ResourceQuota
metadata: {name: bigger, namespace: search}
spec:
  hard:
    limits.memory: 4Ti
