apiVersion: v1
kind: Pod
metadata: {name: api, namespace: shop}
spec:
  hostNetwork: true
  containers:
    - name: api
      image: registry.example.com/shop/api:1.4
      resources:
        requests: {cpu: 100m, memory: 128Mi}
        limits: {cpu: 1, memory: 512Mi}
