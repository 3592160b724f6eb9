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
