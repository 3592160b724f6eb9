{{- if .Values.server.enabled }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
{{- if not .Values.server.database }}
---
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
  # It holds the database, so removing the server must not delete it.
  annotations:
    helm.sh/resource-policy: keep
    kustomize.toolkit.fluxcd.io/prune: disabled
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.server.storage.className }}
  storageClassName: {{ . | quote }}
  {{- end }}
  resources:
    requests:
      storage: {{ .Values.server.storage.size | quote }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: remit-server
spec:
  replicas: {{ .Values.server.replicas }}
  # SQLite has one writer, and replicas must not run beside one that has migrated their database.
  # Agents go on enforcing while the server restarts.
  strategy:
    type: Recreate
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-server
  template:
    metadata:
      labels:
        app.kubernetes.io/name: remit-server
        {{- with .Values.server.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Variables and the routing file are read at start, so a change to them must replace the Pods.
        checksum/settings: {{ print (include "remit.server.settings" .) (include "remit.server.routing" .) | sha256sum | quote }}
        {{- with .Values.server.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: remit-server
      # The server talks to Kubernetes only for a sign-in row with inCluster.
      automountServiceAccountToken: {{ include "remit.server.callsKubernetes" . }}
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
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "remit.placement" .Values.server }}
      {{- trim . | nindent 6 }}
      {{- end }}
      containers:
        - name: server
          image: {{ include "remit.image" . | quote }}
          args: [serve, "--listen=:8080"]
          envFrom:
            - configMapRef:
                name: remit-server
            # REMIT_GIT_TOKEN, for a private policy repository, and any other secret setting.
            - secretRef:
                name: {{ .Values.server.secret | quote }}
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
            {{- toYaml .Values.server.resources | nindent 12 }}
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
            {{- if eq .Values.server.signedBy "server" }}
            - {name: key, mountPath: /etc/remit/key, readOnly: true}
            {{- end }}
            {{- with .Values.server.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          {{- if .Values.server.database }}
          emptyDir:
            sizeLimit: {{ .Values.server.storage.size | quote }}
          {{- else }}
          persistentVolumeClaim:
            claimName: remit-server
          {{- end }}
        - name: tmp
          emptyDir:
            sizeLimit: 1Gi
        - name: config
          configMap:
            name: remit-server-files
        - name: secrets
          secret:
            secretName: {{ .Values.server.secret | quote }}
            optional: true
            defaultMode: 288 # 0440
        {{- if eq .Values.server.signedBy "server" }}
        - name: key
          secret:
            secretName: {{ .Values.server.signingKeySecret | quote }}
            defaultMode: 288 # 0440
        {{- end }}
        {{- with .Values.server.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .Values.server.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remit-server
  namespace: {{ .Release.Namespace }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-server
{{- end }}
{{- end }}
