apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
spec:
  template:
    spec:
      initContainers:
        - name: migrate # want "has no CPU request, memory request, CPU limit or memory limit"
          image: registry.example.com/api:1.4
      containers:
        - name: api
          image: registry.example.com/api:1.4
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {cpu: 1, memory: 0.5Gi}
        - name: proxy
          image: registry.example.com/proxy:2.0
          resources: # want "has no CPU limit or memory limit"
            requests: {cpu: 10m, memory: 32Mi}
        - name: cache
          image: registry.example.com/cache:7.2
          resources:
            requests: {cpu: 10m, memory: 32Mi}
            limits:
              cpu: 100m
              memory: 1GB # want "is not a quantity above zero"
