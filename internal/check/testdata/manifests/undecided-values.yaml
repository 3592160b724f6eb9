replicas: 2
hostNetwork: true
