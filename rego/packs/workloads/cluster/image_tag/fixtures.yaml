apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  initContainers:
    - image: registry.example.com:5000/shop/migrate # want "has no tag"
  containers:
    - image: shop/api:1.4
    - image: shop/api:latest@sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef
    - image: shop/api:latest # want "does not name a version"
    - name: no-image # want "not an image name"
