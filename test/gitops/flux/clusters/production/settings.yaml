apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: flux-system}
data:
  SEARCH_MEMORY: 16Gi
