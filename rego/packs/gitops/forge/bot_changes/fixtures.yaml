name: a tag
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
name: another image
pr: {author: "renovate[bot]"}
changes: [{path: api.yaml, status: modified, coverage: judged}]
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1 # want "more than an image tag"
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "other:1"}]}
---
name: a person approves
pr: {author: "renovate[bot]", approvals: [bob]}
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "other:1"}]}
---
name: a person pushed too
pr: {author: "renovate[bot]", pushers: ["renovate[bot]", bob]}
changes: [{path: api.yaml, status: modified, coverage: judged}]
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1 # want "not everyone"
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:2"}]}
---
name: a tag and a workflow
pr: {author: "renovate[bot]"}
changes:
  - {path: api.yaml, status: modified, coverage: judged}
  - {path: ci.yaml, status: modified, coverage: unused} # want "goes into no rendered object"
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
name: no bot
before:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "api:1"}]}
after:
  - apiVersion: v1
    kind: Pod
    metadata: {name: api, namespace: shop}
    spec: {containers: [{name: api, image: "other:1"}]}
