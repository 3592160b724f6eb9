clusters:
  - {name: staging, labels: {env: test}}
  - {name: production, labels: {env: prod}, roots: [clusters/production]}

rules:
  namespace-network-policy:
    scope:
      excludedNamespaces: [default, kube-*]
  memory-hard-limit:
    parameters: {cap: 128Gi}
    overrides:
      - {clusterLabels: {env: prod}, namespaces: [analytics-*], parameters: {cap: 2Ti}}
  resources-required:
    fix: Copy the figures from the handbook.
    allowExisting: false
    overrides:
      - {clusters: [staging], enforcement: warn}
  enough-replicas:
    enforcement: audit
  no-privileged:
    enforcement: "off"

exemptions:
  - rule: no-host-network
    objects: [{kind: Deployment, namespace: analytics-eu, name: exporter}]
    clusters: [production]
    reason: It reads the node's own network counters.
    expires: 2999-01-31

exclude: [cluster/legacy/**]
identityKeys: [example.com/signed-off-by]
render:
  repositories: [https://git.example.com/acme/gitops]
  chartRepositories: [https://charts.example.com]
  bases: [https://git.example.com/acme/bases]
