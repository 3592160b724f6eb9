{{- if .Values.agent.enabled }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
  labels:
    app.kubernetes.io/name: remit-agent
spec:
  replicas: {{ .Values.agent.replicas }}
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
        {{- with .Values.agent.podLabels }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
      annotations:
        # Variables are read at start, so a change to them must replace the Pods.
        checksum/settings: {{ include "remit.agent.settings" . | sha256sum | quote }}
        {{- with .Values.agent.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: remit-agent
      {{- with .Values.agent.priorityClassName }}
      priorityClassName: {{ . | quote }}
      {{- end }}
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
      {{- with .Values.image.pullSecrets }}
      imagePullSecrets:
        {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with include "remit.placement" .Values.agent }}
      {{- trim . | nindent 6 }}
      {{- end }}
      containers:
        - name: agent
          image: {{ include "remit.image" . | quote }}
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
            {{- toYaml .Values.agent.resources | nindent 12 }}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: data, mountPath: /data}
            - {name: token, mountPath: /etc/remit/token, readOnly: true}
            - {name: trust, mountPath: /etc/remit/trust, readOnly: true}
            {{- with .Values.agent.extraVolumeMounts }}
            {{- toYaml . | nindent 12 }}
            {{- end }}
      volumes:
        - name: data
          emptyDir:
            sizeLimit: 256Mi
        - name: token
          {{- if .Values.agent.tokenSecret }}
          secret:
            secretName: {{ .Values.agent.tokenSecret | quote }}
          {{- else }}
          projected:
            sources:
              - serviceAccountToken:
                  audience: {{ include "remit.agent.audience" . | quote }}
                  expirationSeconds: 3600
                  path: token
          {{- end }}
        - name: trust
          configMap:
            name: remit-trust
        {{- with .Values.agent.extraVolumes }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
{{- if gt (int .Values.agent.replicas) 1 }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: remit-agent
  namespace: {{ .Release.Namespace }}
spec:
  minAvailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: remit-agent
{{- end }}
{{- end }}
