apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: shop}
spec:
  rules:
    - host: shop.example.com # want "also used by Ingress search/web"
    - host: cart.example.com
    - host: cart.example.com
    - http: {}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: web, namespace: search}
spec:
  rules:
    - host: search.example.com
    - host: shop.example.com # want "also used by Ingress shop/web"
    - http: {}
