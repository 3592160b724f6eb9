apiVersion: v1
kind: ResourceQuota
metadata: {name: quota, namespace: search}
spec:
  hard:
    limits.memory: ${SEARCH_MEMORY}
    limits.cpu: ${SEARCH_CPU:=8}
    pods: ${PODS}
