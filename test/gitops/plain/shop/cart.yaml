apiVersion: v1
kind: Pod
metadata:
  name: cart
  namespace: shop
spec:
  hostNetwork: false
  containers:
    - name: cart
      image: registry.example.com/shop/cart:2.0
      resources:
        requests: {cpu: 50m, memory: 64Mi}
        limits: {cpu: 0.5, memory: 0.25Gi}
