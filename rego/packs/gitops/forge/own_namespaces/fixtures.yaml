name: in its own namespaces
parameters: {owners: {shop: [shop, shop-*], search: [search]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop-staging}
---
name: in others
parameters: {owners: {shop: [shop, shop-*], search: [search]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: search} # want "belongs to search, .* search or platform"
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: bank} # want "given to no team"
  - apiVersion: storage.k8s.io/v1
    kind: StorageClass
    metadata: {name: fast} # want "in no namespace"
---
name: the other team approves
parameters: {owners: {shop: [shop, shop-*], search: [search]}}
pr: {author: sue, approvals: [sid], teams: {shop: [sue], search: [sid]}}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: search}
---
name: an outsider pushed too
parameters: {owners: {shop: [shop, shop-*], search: [search]}}
pr: {author: sue, pushers: [sue, sid], teams: {shop: [sue]}}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop} # want "belongs to shop"
---
name: a bot changes a tag
parameters: {owners: {shop: [shop, shop-*], search: [search]}}
pr: {author: "renovate[bot]"}
changes: [{path: api.yaml, status: modified, coverage: judged}]
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:2"}]}
---
name: a webhook names a namespace
parameters: {owners: {shop: [shop]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: admissionregistration.k8s.io/v1
    kind: MutatingWebhookConfiguration
    metadata: {name: mine, namespace: shop} # want "in no namespace"
---
name: a binding for the whole cluster names a namespace
parameters: {owners: {shop: [shop]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: mine, namespace: shop} # want "in no namespace"
---
name: a custom kind that starts with Cluster names a namespace
parameters: {owners: {shop: [shop]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: cert-manager.io/v1
    kind: ClusterIssuer
    metadata: {name: mine, namespace: shop} # want "in no namespace"
---
name: a database cluster is in its namespace
parameters: {owners: {shop: [shop]}}
pr: {author: sue, teams: {shop: [sue]}}
after:
  - apiVersion: postgresql.cnpg.io/v1
    kind: Cluster
    metadata: {name: mine, namespace: shop}
