apiVersion: v1
kind: Service
metadata:
  name: remit-agent
  namespace: remit-system
  labels:
    app.kubernetes.io/name: remit-agent
spec:
  selector:
    app.kubernetes.io/name: remit-agent
  ports:
    - {name: webhook, port: 443, targetPort: webhook}
    - {name: metrics, port: 9090, targetPort: metrics}
---
# No selector can name the API server. Add its addresses under `from` in an overlay.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: remit-agent
  namespace: remit-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: remit-agent
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: webhook, protocol: TCP}
    - ports:
        - {port: metrics, protocol: TCP}
      from:
        - namespaceSelector: {}
