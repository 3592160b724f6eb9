apiVersion: batch/v1
kind: CronJob
metadata: {name: current}
---
apiVersion: batch/v1beta1 # want "1.25 removed CronJob"
kind: CronJob
metadata: {name: old}
---
apiVersion: extensions/v1beta1 # want "1.22 removed Ingress"
kind: Ingress
metadata: {name: old}
---
apiVersion: example.com/v1beta1
kind: Ingress
metadata: {name: custom}
