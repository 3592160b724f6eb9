apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: web, namespace: argocd}
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  source:
    repoURL: https://git.example.com/acme/shop
    path: web
    kustomize:
      namePrefix: eu-
      images: [shop/web=registry.example.com/shop/web:5]
      commonLabels: {region: eu}
      replicas: [{name: web, count: 3}]
---
apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: cache, namespace: argocd}
spec:
  project: default
  destination: {server: https://kubernetes.default.svc, namespace: shop}
  sources:
    - repoURL: https://charts.example.com
      chart: service
      targetRevision: 1.2.0
      helm:
        releaseName: shop-cache
        valueFiles: [$shop/values/cache.yaml]
        valuesObject: {replicas: 2}
        parameters: [{name: image.tag, value: v7}]
    - repoURL: https://git.example.com/acme/shop
      ref: shop
