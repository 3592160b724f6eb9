replicas: 9
memory: 2Gi
