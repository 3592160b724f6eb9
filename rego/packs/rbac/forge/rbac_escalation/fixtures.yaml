name: one more administrator
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: cluster-admin}
    subjects:
      - {kind: User, name: alice}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: cluster-admin}
    subjects:
      - {kind: User, name: alice}
      - {kind: User, name: bob} # want "User bob is granted cluster-admin"
---
name: security approves
pr: {approvals: [sam], teams: {security: [sam]}}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: cluster-admin}
    subjects:
      - {kind: User, name: alice}
---
name: one administrator fewer
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: cluster-admin}
    subjects:
      - {kind: User, name: alice}
      - {kind: User, name: bob}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: cluster-admin}
    subjects:
      - {kind: User, name: bob}
---
name: a binding turns to another role
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: view}
    subjects:
      - {kind: User, name: alice}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRoleBinding
    metadata: {name: ops}
    roleRef: {kind: ClusterRole, name: edit}
    subjects:
      - {kind: User, name: alice} # want "edit in every namespace"
---
name: edit in one namespace
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: ops, namespace: shop}
    roleRef: {kind: ClusterRole, name: edit}
    subjects:
      - {kind: User, name: alice}
---
name: verbs that escalate
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: ops, namespace: shop}
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: ops, namespace: shop}
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
      - {apiGroups: [apps], resources: ["*"], verbs: ["*"]}
      - {apiGroups: ["*"], resources: [roles], verbs: ["*"]} # want "to bind and escalate"
      - {apiGroups: [""], resources: [users], verbs: [get, impersonate]} # want "to impersonate"
---
name: a role that has them already is bound
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: ops, namespace: shop}
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: Role
    metadata: {name: ops, namespace: shop}
    rules:
      - {apiGroups: [""], resources: [serviceaccounts], verbs: [impersonate]}
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: RoleBinding
    metadata: {name: ops, namespace: shop}
    roleRef: {kind: Role, name: ops}
    subjects:
      - {kind: User, name: alice} # want "the role ops, with the right to impersonate"
---
name: a role takes in every other
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata: {name: ops}
    aggregationRule:
      clusterRoleSelectors:
        - {} # want "rules of other roles"
---
name: labels add a role that escalates to others
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        rbac.authorization.k8s.io/aggregate-to-edit: "false"
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        rbac.authorization.k8s.io/aggregate-to-edit: "true" # want "on to an aggregated role"
        rbac.authorization.k8s.io/aggregate-to-view: "true" # want "on to an aggregated role"
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
---
name: a label on a role that cannot escalate
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        app: ops
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: [get]}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        rbac.authorization.k8s.io/aggregate-to-view: "true"
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: [get]}
---
name: an upgrade changes the version and drops a label
before:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        helm.sh/chart: ops-1.0.0
        app: ops
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
after:
  - apiVersion: rbac.authorization.k8s.io/v1
    kind: ClusterRole
    metadata:
      name: ops
      labels:
        helm.sh/chart: ops-1.1.0
    rules:
      - {apiGroups: ["*"], resources: ["*"], verbs: ["*"]}
