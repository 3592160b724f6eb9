# Settings for this policy. Every key is optional, and so is the file: a rule
# that is not named here is on, and denies. `remit rules` shows the outcome.

## Your clusters, so that the settings below can pick them by name or by label.
#clusters:
#  - name: staging
#    labels: {tier: staging}
#  - name: production
#    labels: {tier: production}

render:
  # What cannot be rendered fails `remit check`, instead of passing with a warning.
  strict: true
#  chartRepositories: [https://charts.example.com] # Charts are fetched from here, and judged.

## A pull request that changes something which cannot be rendered needs an approval.
#unknown:
#  team: platform # The team of protected-paths, unless set.
#  accept:
#    - source: https://charts.example.com/vendor-agent
#      reason: The vendor's chart is reviewed once a quarter.

rules:
  namespace-network-policy:
    scope:
      # Kubernetes makes these itself, without a NetworkPolicy.
      excludedNamespaces: [kube-system, kube-public, kube-node-lease]

#  resources-required:
#    enforcement: warn # deny, warn, audit or off
#    overrides:
#      - clusterLabels: {tier: production}
#        enforcement: deny

#  memory-hard-limit:
#    parameters:
#      cap: 512Gi # 1Ti unless set

## An exemption lifts one rule for named objects until a date. It is reviewed
## here and signed with the rules, which an annotation on the object is not.
#exemptions:
#  - rule: no-host-network
#    objects:
#      - {kind: DaemonSet, namespace: monitoring, name: node-exporter}
#    reason: It reports the node's own network counters.
#    expires: 2030-06-30
