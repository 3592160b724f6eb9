apiVersion: apps/v1
kind: Deployment
metadata: {name: api}
spec:
  template:
    spec:
      initContainers: [{name: migrate}]
      containers:
        - name: api
          readinessProbe: {httpGet: {path: /ready, port: 80}}
          livenessProbe: {tcpSocket: {port: 80}}
        - name: proxy # want "no readinessProbe"
          livenessProbe: {periodSeconds: 5} # want "no livenessProbe"
---
apiVersion: batch/v1
kind: Job
metadata: {name: report}
spec:
  template:
    spec:
      restartPolicy: Never
      containers: [{name: report}]
