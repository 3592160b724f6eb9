apiVersion: v1
kind: PodList
items:
- metadata: {name: first}
  spec: &host
    hostNetwork: true # want
    containers: [{name: app}]
- metadata: {name: second}
  spec:
    <<: *host
    hostNetwork: no
- metadata: {name: third}
  spec:
    <<: {hostNetwork: true} # want
