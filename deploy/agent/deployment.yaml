apiVersion: apps/v1
kind: Deployment
metadata:
  name: remit-agent
  namespace: remit-system
  labels:
    app.kubernetes.io/name: remit-agent
spec:
  replicas: 2
  strategy:
    rollingUpdate:
      maxUnavailable: 0
      maxSurge: 1
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-agent
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remit-agent
    spec:
      serviceAccountName: remit-agent
      # While no replica runs, no other Pod can be created.
      priorityClassName: system-cluster-critical
      # Service links would add variables that start with REMIT_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: remit-agent
      containers:
        - name: agent
          image: registry.example.com/remit:unset
          args:
            - agent
            - --data=/data
            - --listen=:8443
            - --metrics-listen=:9090
            - --token-file=/etc/remit/token/token
            - --trust=/etc/remit/trust/signing.pub
          envFrom:
            - configMapRef:
                name: remit-agent-settings
          env:
            - name: GOMEMLIMIT
              valueFrom:
                resourceFieldRef:
                  resource: limits.memory
          ports:
            - name: webhook
              containerPort: 8443
            - name: metrics
              containerPort: 9090
          startupProbe:
            httpGet: {path: /healthz, port: metrics}
            periodSeconds: 2
            failureThreshold: 30
          livenessProbe:
            httpGet: {path: /healthz, port: metrics}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: metrics}
            periodSeconds: 2
            timeoutSeconds: 2
          lifecycle:
            # The API server goes on calling until it hears that the Pod is leaving.
            preStop:
              exec:
                command: [sleep, "5"]
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            limits: {cpu: "2", memory: 1Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: token, mountPath: /etc/remit/token, readOnly: true}
            - {name: trust, mountPath: /etc/remit/trust, readOnly: true}
      volumes:
        - name: data
          emptyDir:
            sizeLimit: 256Mi
        - name: token
          secret:
            secretName: remit-agent-token
        - name: trust
          configMap:
            name: remit-trust
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remit-agent
  namespace: remit-system
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-agent
