apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  initContainers:
    - name: migrate # want "can write"
  containers:
    - name: api
      securityContext: {readOnlyRootFilesystem: true}
    - name: proxy
      securityContext:
        readOnlyRootFilesystem: false # want "can write"
  ephemeralContainers: [{name: debug}]
---
apiVersion: v1
kind: Pod
metadata: {name: windows}
spec:
  os: {name: windows}
  containers: [{name: api}]
