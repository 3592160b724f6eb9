apiVersion: v1
kind: ConfigMap
metadata: {name: cart-values, namespace: flux-system}
data:
  values.yaml: |
    replicas: 2
    memory: 512Mi
  tag: v3
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cart, namespace: flux-system}
spec:
  interval: 10m
  targetNamespace: payments
  chart:
    spec:
      chart: ./charts/service
      sourceRef: {kind: GitRepository, name: flux-system}
  valuesFrom:
    - {kind: ConfigMap, name: cart-values}
    - {kind: ConfigMap, name: cart-values, valuesKey: tag, targetPath: image.tag}
  values:
    replicas: 3
  postRenderers:
    - kustomize:
        patches:
          - target: {kind: Deployment}
            patch: |
              - op: add
                path: /spec/template/spec/priorityClassName
                value: high
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: cache, namespace: search}
spec:
  interval: 10m
  chart:
    spec:
      chart: service
      version: ">=1.0.0"
      sourceRef: {kind: HelmRepository, name: charts, namespace: flux-system}
  values:
    memory: 1Gi
---
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: queue, namespace: search}
spec:
  interval: 10m
  releaseName: jobs
  chartRef: {kind: OCIRepository, name: service, namespace: flux-system}
