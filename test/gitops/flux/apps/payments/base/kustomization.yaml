apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: payments
resources: [namespace.yaml, deployment.yaml]
configMapGenerator:
  - name: settings
    literals: [CURRENCY=EUR]
