apiVersion: v1
kind: Pod
metadata:
  name: indexer
  namespace: search
spec:
  initContainers:
    - name: sysctl
      image: registry.example.com/tools/shell:1.0
      securityContext:
        privileged: true
  containers:
    - name: indexer
      image: registry.example.com/search/indexer:8.1
      resources:
        requests: {cpu: 2, memory: 4Gi}
        limits: {cpu: 4}
