# Needs the Prometheus Operator's CRDs. Without it, copy spec.groups into a rule file.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - alerts.yaml
