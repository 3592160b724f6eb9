apiVersion: source.toolkit.fluxcd.io/v1
kind: HelmRepository
metadata: {name: charts, namespace: flux-system}
spec:
  url: https://charts.example.com
  interval: 1h
---
apiVersion: source.toolkit.fluxcd.io/v1
kind: OCIRepository
metadata: {name: service, namespace: flux-system}
spec:
  url: oci://registry.example.com/charts/service
  ref: {semver: 1.x}
  interval: 1h
