# With no registries listed, every image passes. The Rego tests list some.
apiVersion: v1
kind: Pod
metadata: {name: api}
spec:
  containers: [{name: api, image: "nginx:1.27"}]
