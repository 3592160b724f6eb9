apiVersion: v1
kind: Namespace
metadata: {name: shop}
---
apiVersion: cilium.io/v2
kind: CiliumNetworkPolicy
metadata: {name: deny, namespace: shop}
spec: {endpointSelector: {}, ingress: [{}]}
---
apiVersion: v1
kind: Namespace
metadata: {name: bank}
---
apiVersion: cilium.io/v2
kind: CiliumClusterwideNetworkPolicy
metadata: {name: deny}
specs:
  - endpointSelector:
      matchExpressions: [{key: "k8s:io.kubernetes.pod.namespace", operator: NotIn, values: [shop, search]}]
    ingress: [{}]
  - endpointSelector: {matchLabels: {app: web}}
    ingress: [{}]
  - nodeSelector: {}
    ingress: [{}]
  - endpointSelector: {}
    enableDefaultDeny: {ingress: false}
    ingress: [{fromEntities: [health]}]
---
apiVersion: v1
kind: Namespace
metadata: {name: search} # want "has no NetworkPolicy"
