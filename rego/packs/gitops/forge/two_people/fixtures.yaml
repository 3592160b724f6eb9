name: the author alone
cluster: production
after:
  - apiVersion: v1 # want "needs 2 people, and this one has 1"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: with an approval
cluster: production
pr: {approvals: [bob]}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: a bot approves
cluster: production
pr: {approvals: ["approver[bot]"]}
after:
  - apiVersion: v1 # want "this one has 1"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: another cluster
cluster: staging
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: another branch
cluster: production
parameters: {branches: [main]}
pr: {target: drafts}
after:
  - apiVersion: v1
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
---
name: an unknown source # want "needs 2 people"
unknown_sources: [{source: "https://charts.example.com", cluster: production}]
---
name: a bot changes a tag
cluster: production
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
name: a bot changes the image
cluster: production
pr: {author: "renovate[bot]"}
changes: [{path: api.yaml, status: modified, coverage: judged}]
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1 # want "this one has 0"
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "other:1"}]}
---
name: a cluster that is listed under another name
cluster: home
parameters: {clusters: [home]}
after:
  - apiVersion: v1 # want "needs 2 people"
    kind: ConfigMap
    metadata: {name: settings, namespace: shop}
