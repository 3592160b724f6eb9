apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: teams, namespace: argocd}
spec:
  goTemplate: true
  generators:
    - git:
        repoURL: https://git.example.com/acme/shop
        revision: HEAD
        directories:
          - {path: teams/*}
          - {path: teams/retired, exclude: true}
  template:
    metadata: {name: "team-{{.path.basename}}"}
    spec:
      project: default
      destination: {server: https://kubernetes.default.svc, namespace: "{{.path.basename}}"}
      source:
        repoURL: https://git.example.com/acme/shop
        path: "{{.path.path}}"
        directory: {recurse: true, exclude: "*.draft.yaml"}
---
apiVersion: argoproj.io/v1alpha1
kind: ApplicationSet
metadata: {name: edge, namespace: argocd}
spec:
  generators:
    - list:
        elements: [{cluster: lisbon}, {cluster: oslo}]
  template:
    metadata: {name: "web-{{cluster}}"}
    spec:
      project: default
      destination: {name: "{{cluster}}", namespace: edge}
      source: {repoURL: "https://git.example.com/acme/shop", path: web}
