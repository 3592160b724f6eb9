# GKE admits a Pod of a system priority class outside kube-system only where a quota covers that class.
# The figure leaves room for a rollout, and for Pods that are still ending.
apiVersion: v1
kind: ResourceQuota
metadata:
  name: remit-agent
  namespace: remit-system
spec:
  hard:
    pods: "10"
  scopeSelector:
    matchExpressions:
      - scopeName: PriorityClass
        operator: In
        values: [system-cluster-critical]
