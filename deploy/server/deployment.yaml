apiVersion: v1
kind: ServiceAccount
metadata:
  name: remit-server
  namespace: remit-system
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: remit-server
  namespace: remit-system
  # It holds the database, so removing the server must not delete it.
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: 5Gi
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remit-server
  namespace: remit-system
  labels:
    app.kubernetes.io/name: remit-server
spec:
  # SQLite has one writer. Agents go on enforcing while the server restarts.
  replicas: 1
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remit-server
    spec:
      serviceAccountName: remit-server
      # The server talks to Kubernetes only for a sign-in row with inCluster.
      automountServiceAccountToken: false
      # Service links would add variables that start with REMIT_.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 65532
        runAsGroup: 65532
        fsGroup: 65532
        fsGroupChangePolicy: OnRootMismatch
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: server
          image: registry.example.com/remit:unset
          args: [serve, "--listen=:8080"]
          envFrom:
            - configMapRef:
                name: remit-server
            # REMIT_GIT_TOKEN, for a private policy repository, and any other secret setting.
            - secretRef:
                name: remit-server
                optional: true
          env:
            # Not a flag, so that `remit token` finds it too under `kubectl exec`.
            - {name: REMIT_DATA, value: /data}
            - {name: HOME, value: /tmp}
          ports:
            - name: http
              containerPort: 8080
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            failureThreshold: 90
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            timeoutSeconds: 5
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
          resources:
            requests: {cpu: 100m, memory: 256Mi}
            # A process that renders is stopped at 2 GiB, which must come before the container is.
            limits: {cpu: "2", memory: 4Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: tmp, mountPath: /tmp}
            - {name: config, mountPath: /etc/remit/config, readOnly: true}
            - {name: secrets, mountPath: /etc/remit/secrets, readOnly: true}
            - {name: key, mountPath: /etc/remit/key, readOnly: true}
      volumes:
        - name: data
          persistentVolumeClaim:
            claimName: remit-server
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: config
          configMap:
            name: remit-server-files
        - name: secrets
          secret:
            secretName: remit-server
            optional: true
            defaultMode: 288 # 0440
        - name: key
          secret:
            secretName: remit-signing-key
            defaultMode: 288 # 0440
