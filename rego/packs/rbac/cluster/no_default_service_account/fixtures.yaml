apiVersion: v1
kind: Pod
metadata: {name: own}
spec: {serviceAccountName: api}
---
apiVersion: v1
kind: Pod
metadata: {name: older-field}
spec: {serviceAccount: api}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: unnamed}
spec:
  template:
    spec: {automountServiceAccountToken: false} # want "runs as the default"
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: readers, namespace: shop}
subjects:
  - {kind: ServiceAccount, name: api}
  - {kind: ServiceAccount, name: default} # want "granted to a default"
  - {kind: User, name: "system:serviceaccount:shop:default"} # want "granted to a default"
