apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - ../namespace
  - deployment.yaml
  - network.yaml
configMapGenerator:
  # Every flag of `remit serve` can be set here, from an overlay with `behavior: merge`.
  - name: remit-server
    namespace: remit-system
    literals:
      - REMIT_POLICY=https://git.example.com/platform/policy.git
      - REMIT_KEY=/etc/remit/key/signing.key
  # The routing and sign-in files go here, and are mounted under /etc/remit/config.
  - name: remit-server-files
    namespace: remit-system
