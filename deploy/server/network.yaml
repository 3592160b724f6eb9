apiVersion: v1
kind: Service
metadata:
  name: remit-server
  namespace: remit-system
  labels:
    app.kubernetes.io/name: remit-server
spec:
  selector:
    app.kubernetes.io/name: remit-server
  ports:
    - {name: http, port: 80, targetPort: http}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: remit-server
  namespace: remit-system
spec:
  podSelector:
    matchLabels:
      app.kubernetes.io/name: remit-server
  policyTypes: [Ingress]
  ingress:
    - ports:
        - {port: http, protocol: TCP}
