apiVersion: v1
kind: Pod
metadata:
  name: debugged
spec:
  containers:
    - name: web
      image: registry.example.com/web:1.2
      securityContext:
        privileged: false
        capabilities:
          add: [NET_BIND_SERVICE]
  ephemeralContainers:
    - name: shell
      image: registry.example.com/shell:1.0
      securityContext:
        privileged: true # want "ephemeral container"
---
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: search
spec:
  template:
    spec:
      initContainers:
        - name: sysctl
          image: registry.example.com/shell:1.0
          securityContext:
            privileged: true # want "init container"
      containers:
        - name: search
          image: registry.example.com/search:8.1
