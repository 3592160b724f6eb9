apiVersion: v1
kind: ResourceQuota
metadata: {name: quota}
spec:
  hard:
    limits.memory: 24Gi
