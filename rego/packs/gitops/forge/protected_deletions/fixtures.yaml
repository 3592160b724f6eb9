name: a claim and a map are deleted
before:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop} # want "it is deleted, .* its owner, platform"
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: data, namespace: shop}
---
name: the team of the namespace is its owner
parameters: {owners: {shop: [shop, shop-*]}}
pr: {approvals: [pete], teams: {platform: [pete]}}
before:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop} # want "its owner, shop"
---
name: that team approves
parameters: {owners: {shop: [shop, shop-*]}}
pr: {approvals: [sue], teams: {shop: [sue]}}
before:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
---
name: the reconciler leaves it behind
removal: left-behind
before:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
---
name: it only grows
before:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
after:
  - apiVersion: v1
    kind: PersistentVolumeClaim
    metadata: {name: data, namespace: shop}
    spec: {resources: {requests: {storage: 2Gi}}}
---
name: force replaces it
objects:
  - removal: replaced
    before:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, namespace: shop}
      spec: {storageClassName: slow}
    after:
      apiVersion: v1
      kind: PersistentVolumeClaim
      metadata: {name: data, namespace: shop} # want "force deletes it"
      spec: {storageClassName: fast}
---
name: a definition names a team's namespace
parameters: {owners: {shop: [shop]}}
pr: {author: sue, teams: {shop: [sue]}}
before:
  - apiVersion: apiextensions.k8s.io/v1
    kind: CustomResourceDefinition
    metadata: {name: carts.example.com, namespace: shop} # want "its owner, platform"
