apiVersion: admission.k8s.io/v1
kind: AdmissionReview
request:
  operation: UPDATE
  userInfo: {username: alice}
  oldObject:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec: {hostNetwork: false}
  object:
    apiVersion: v1
    kind: Pod
    metadata: {name: web}
    spec:
      hostNetwork: true # want
