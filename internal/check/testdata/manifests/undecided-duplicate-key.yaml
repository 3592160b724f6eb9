apiVersion: v1
kind: Pod
metadata: {name: web}
spec:
  hostNetwork: true
  hostNetwork: false
