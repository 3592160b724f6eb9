replicas: 1
memory: 256Mi
hostNetwork: false
image:
  name: shop/service
  tag: v1
