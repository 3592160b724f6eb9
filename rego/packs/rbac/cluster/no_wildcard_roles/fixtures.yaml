apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: operator}
rules:
  - {apiGroups: [apps], resources: [deployments], verbs: [get]}
  - {nonResourceURLs: [/healthz/*], verbs: [get]}
  - apiGroups: ["*"] # want "apiGroups holds the wildcard"
    resources: ["*/scale"] # want "resources holds the wildcard"
    verbs:
      - get
      - "*" # want "verbs holds the wildcard"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: empty, namespace: shop}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: aggregated}
aggregationRule:
  clusterRoleSelectors: [{matchLabels: {example.com/operators: "true"}}]
rules: [{apiGroups: [apps], resources: ["*"], verbs: [get]}]
