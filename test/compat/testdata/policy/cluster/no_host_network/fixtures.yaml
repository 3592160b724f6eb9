apiVersion: v1
kind: Pod
metadata:
  name: own-network
spec:
  hostNetwork: false
  containers:
    - name: web
      image: registry.example.com/web:1.2
---
apiVersion: v1
kind: Pod
metadata:
  name: kubernetes-reads-yes-as-true
spec:
  hostNetwork: yes # want "hostNetwork is true"
  containers:
    - name: web
      image: registry.example.com/web:1.2
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: template-is-judged-too
spec:
  schedule: "@hourly"
  jobTemplate:
    spec:
      template:
        spec:
          hostNetwork: true # want "hostNetwork is true"
          restartPolicy: Never
          containers:
            - name: scan
              image: registry.example.com/scan:3.0
