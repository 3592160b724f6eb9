apiVersion: v1
kind: ResourceQuota
metadata: {name: bigger}
spec:
  hard: {limits.memory: 4Ti}
