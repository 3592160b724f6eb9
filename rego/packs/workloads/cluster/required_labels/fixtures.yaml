apiVersion: apps/v1
kind: Deployment
metadata:
  name: api
  labels: {app.kubernetes.io/name: api}
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: report
  labels: {app: report} # want "app.kubernetes.io/name is missing"
---
apiVersion: v1
kind: Namespace
metadata: {name: shop}
