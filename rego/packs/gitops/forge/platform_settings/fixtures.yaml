name: a source follows another branch
before:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: fleet, namespace: flux-system}
    spec:
      interval: 1m
      ref: {branch: main}
after:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: fleet, namespace: flux-system}
    spec:
      interval: 5m
      ref: {branch: mine} # want "a source is changed"
---
name: platform changes it
pr: {author: pete, teams: {platform: [pete]}}
before:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: fleet, namespace: flux-system}
    spec:
      interval: 1m
      ref: {branch: main}
after:
  - apiVersion: source.toolkit.fluxcd.io/v1
    kind: GitRepository
    metadata: {name: fleet, namespace: flux-system}
    spec:
      interval: 1m
      ref: {branch: mine}
---
name: a new project
after:
  - apiVersion: argoproj.io/v1alpha1 # want "an Argo CD project is added"
    kind: AppProject
    metadata: {name: mine, namespace: argocd}
---
name: another service account
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      path: ./shop
      serviceAccountName: shop
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      path: ./shop
      serviceAccountName: admin # want "the service account is changed"
---
name: a rename that drops the service account
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      path: ./shop
      serviceAccountName: shop
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: store, namespace: shop}
    spec: # want "the service account is changed"
      path: ./shop
---
name: a rename that keeps it
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      path: ./shop
      serviceAccountName: shop
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: store, namespace: shop}
    spec:
      path: ./shop
      serviceAccountName: shop
---
name: a new Kustomization with none
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      path: ./shop
---
name: another project and revision
before:
  - apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop, namespace: argocd}
    spec:
      project: shop
      source: {repoURL: "https://example.com/a", targetRevision: main}
after:
  - apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop, namespace: argocd}
    spec:
      project: default # want "the project is changed"
      source: {repoURL: "https://example.com/a", targetRevision: mine} # want "the revision is changed"
---
name: a newer chart
before:
  - apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop, namespace: argocd}
    spec:
      project: shop
      source: {repoURL: "https://example.com/a", chart: shop, targetRevision: 1.0.0}
after:
  - apiVersion: argoproj.io/v1alpha1
    kind: Application
    metadata: {name: shop, namespace: argocd}
    spec:
      project: shop
      source: {repoURL: "https://example.com/a", chart: shop, targetRevision: 1.1.0}
---
name: Pod Security labels
before:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels:
        pod-security.kubernetes.io/enforce: restricted
after:
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: shop
      labels:
        pod-security.kubernetes.io/enforce: baseline # want "is set to baseline"
        tier: gold
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: strict
      labels:
        pod-security.kubernetes.io/enforce: restricted
  - apiVersion: v1
    kind: Namespace
    metadata:
      name: open
      labels:
        pod-security.kubernetes.io/enforce: privileged # want "is set to privileged"
---
name: a rename that changes the source
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      sourceRef: {kind: GitRepository, name: fleet}
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: store, namespace: shop}
    spec:
      sourceRef: {kind: GitRepository, name: mine} # want "the source is changed"
---
name: a rename that keeps the source
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      sourceRef: {kind: GitRepository, name: fleet}
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: store, namespace: shop}
    spec:
      sourceRef: {kind: GitRepository, name: fleet}
---
name: a new Kustomization names its source
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      sourceRef: {kind: GitRepository, name: fleet}
---
name: a rename drops the service account while a Kustomization with none is deleted
before:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: shop, namespace: shop}
    spec:
      serviceAccountName: shop
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: other, namespace: shop}
    spec:
      path: ./other
after:
  - apiVersion: kustomize.toolkit.fluxcd.io/v1
    kind: Kustomization
    metadata: {name: store, namespace: shop}
    spec: # want "the service account is changed"
      path: ./shop
