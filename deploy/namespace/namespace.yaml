apiVersion: v1
kind: Namespace
metadata:
  name: remit-system
  labels:
    pod-security.kubernetes.io/enforce: restricted
  # The agent and the server share it, so removing one must not prune it.
  annotations:
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
