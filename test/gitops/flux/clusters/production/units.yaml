apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: payments, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./apps/payments/production
  interval: 10m
  prune: true
  components: [../../../components/spread]
  images:
    - {name: shop/payments, newName: registry.example.com/shop/payments, newTag: "2.1"}
  commonMetadata:
    labels: {env: production}
    annotations: {example.com/pager: payments}
  patches:
    - target: {kind: Deployment}
      patch: |
        - op: replace
          path: /spec/replicas
          value: 4
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: tenants, namespace: flux-system}
spec:
  sourceRef: {kind: GitRepository, name: flux-system}
  path: ./tenants
  interval: 10m
  prune: true
  patches:
    - target: {kind: Kustomization, name: search}
      patch: |
        - op: add
          path: /spec/postBuild/substituteFrom
          value: [{kind: ConfigMap, name: settings}]
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: releases, namespace: flux-system}
spec:
  sourceRef: {kind: ExternalArtifact, name: releases}
  path: ./
  interval: 10m
  prune: true
---
apiVersion: source.extensions.fluxcd.io/v1beta1
kind: ArtifactGenerator
metadata: {name: parts, namespace: flux-system}
spec:
  sources:
    - {alias: fleet, kind: GitRepository, name: flux-system}
  artifacts:
    - name: releases
      copy:
        - {from: "@fleet/releases/**", to: "@artifact/"}
