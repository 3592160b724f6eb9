apiVersion: v1
kind: Pod
metadata: {name: hardened}
spec:
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  volumes: [{name: scratch, emptyDir: {}}]
  containers:
    - name: api
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL], add: [NET_BIND_SERVICE]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: plain}
spec:
  template:
    spec:
      hostIPC: true # want "hostNamespaces"
      securityContext: {} # want "runAsNonRoot is not set" "no seccomp profile"
      volumes:
        - {name: shared, nfs: {server: nas, path: /}} # want "restrictedVolumes"
      containers:
        - name: api # want "allowPrivilegeEscalation" "does not drop all"
        - name: root
          securityContext:
            allowPrivilegeEscalation: false
            runAsUser: 0 # want "runs as user 0"
            procMount: Unmasked # want "procMount_restricted"
            capabilities:
              drop: [ALL]
              add: [CHOWN] # want "adds the capability"
