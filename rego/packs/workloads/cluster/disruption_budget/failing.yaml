apiVersion: apps/v1
kind: Deployment
metadata: {name: bare, namespace: shop}
spec:
  replicas: 2 # want "no PodDisruptionBudget covers its 2"
  template:
    metadata:
      labels: {app: bare}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: bare, namespace: search}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: bare}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: tight, namespace: shop}
spec:
  replicas: 3 # want "allows no eviction"
  template:
    metadata:
      labels: {app: tight}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: tight, namespace: shop}
spec:
  minAvailable: 70%
  selector: {matchLabels: {app: tight}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: stuck, namespace: shop}
spec:
  replicas: 2
  template:
    metadata:
      labels: {app: stuck}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: stuck, namespace: shop}
spec:
  maxUnavailable: 0 # want "never allows"
  selector: {matchLabels: {app: stuck}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: twice, namespace: shop}
spec:
  replicas: 2
  template:
    metadata:
      labels: {app: twice} # want "one and two cover the same Pods"
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: one, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: twice}}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: two, namespace: shop}
spec:
  maxUnavailable: 1
  selector: {matchLabels: {app: twice}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: scaled, namespace: shop}
spec:
  replicas: 1 # want "covers its 4"
  template:
    metadata:
      labels: {app: scaled}
---
apiVersion: autoscaling/v2
kind: HorizontalPodAutoscaler
metadata: {name: scaled, namespace: shop}
spec:
  minReplicas: 4
  scaleTargetRef: {kind: Deployment, name: scaled}
