# The agent makes its ValidatingWebhookConfiguration, its Lease and its two
# Secrets itself. They are left out here so that a reconciler cannot reset them.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../namespace
  - rbac.yaml
  - quota.yaml
  - deployment.yaml
  - network.yaml
configMapGenerator:
  # Every flag of `remit agent` can be set here, from an overlay with `behavior: merge`.
  # Under the Lease's name, kustomize would add its hash to the Role's resourceNames too.
  - name: remit-agent-settings
    namespace: remit-system
    literals:
      - REMIT_SERVER=http://remit-server.remit-system.svc
      - REMIT_CLUSTER=default
      - REMIT_NAMESPACE=remit-system
      - REMIT_FAILURE_POLICY=fail
      - REMIT_EXCLUDE_NAMESPACE=kube-system
