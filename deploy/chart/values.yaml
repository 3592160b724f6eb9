# docs/install.md goes from nothing to a routed denial, and docs/deploying.md has the other layouts.
# No value holds a secret, so a values file can be kept in git.

# An image that you built from deploy/Dockerfile. Give the repository, and a tag or a digest.
image:
  repository: ""
  tag: ""
  digest: ""
  pullSecrets: []

# The text of signing.pub: --set-file trust=keys/signing.pub. It may hold several keys.
trust: ""

# Install one server for all clusters.
server:
  enabled: true
  # The server's address in a browser. It is the default url of routing and signIn, and the Ingress's host.
  url: ""
  policy:
    # The git repository to follow. For a private one, put REMIT_GIT_TOKEN into the Secret below.
    url: ""
    ref: ""
    subdir: ""
  # With "pipeline" the server follows no policy and holds no key, and takes releases that trust verifies.
  signedBy: server
  # The Secret that holds signing.key.
  signingKeySecret: remit-signing-key
  # An optional Secret. Each key is a variable, and also a file under /etc/remit/secrets.
  secret: remit-server
  # The routing file (docs/routing.md). A repository with `gate: {}` is also gated (docs/gate.md).
  routing: {}
  # The sign-in file (docs/sign-in.md). The chart adds the row for an agent of the same release.
  signIn: {}
  # A PostgreSQL URL, with the password as REMIT_DATABASE_PASSWORD in the Secret. Without one, SQLite on a volume.
  database: ""
  # More than one needs a database.
  replicas: 1
  storage:
    size: 5Gi
    className: ""
  ingress:
    enabled: false
    className: ""
    tlsSecret: ""
    annotations: {}
  # Any other flag of `remit serve`, by its variable: {REMIT_LOG_FORMAT: json}.
  settings: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    # A process that renders is stopped at 2 GiB, which must come before the container is.
    limits: {cpu: "2", memory: 4Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  extraVolumes: []
  extraVolumeMounts: []

# Install an agent in each cluster.
agent:
  enabled: true
  # This cluster's name in remit.yaml and in reports.
  cluster: ""
  # The server's URL, or oci://HOST/NAME for bundles in a registry. The default is the server of this release.
  server: ""
  # The audience of the agent's projected service-account token. The default is the server's URL.
  audience: ""
  # A Secret whose key "token" holds a static token, to use in place of the projected one.
  tokenSecret: ""
  # What becomes of a write while no agent answers: fail or ignore.
  failurePolicy: fail
  # The namespaces to leave alone, beside the agent's own.
  excludeNamespaces: [kube-system]
  # Run no webhook: only audit, and report what other gates deny.
  observe: false
  replicas: 2
  # While no replica runs, no other Pod can be created.
  priorityClassName: system-cluster-critical
  # Further rules for the agent's ClusterRole, for the kinds that your own policy reads.
  extraRules: []
  # Who may reach the webhook, as a NetworkPolicy's peers: the API server's addresses. The default is anybody.
  webhookPeers: []
  # Any other flag of `remit agent`, by its variable: {REMIT_AUDIT_INTERVAL: 10m}.
  settings: {}
  resources:
    requests: {cpu: 100m, memory: 256Mi}
    limits: {cpu: "2", memory: 1Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
  affinity: {}
  extraVolumes: []
  extraVolumeMounts: []
