apiVersion: v1
kind: Pod
metadata: {name: plain}
spec:
  hostNetwork: false
  containers:
    - name: api
      ports: [{containerPort: 80}]
      securityContext:
        capabilities: {add: [CHOWN]}
---
apiVersion: apps/v1
kind: DaemonSet
metadata: {name: node-agent}
spec:
  template:
    metadata:
      annotations:
        container.apparmor.security.beta.kubernetes.io/agent: unconfined # want "appArmorProfile"
    spec:
      hostPID: true # want "hostNamespaces"
      securityContext:
        seccompProfile:
          type: Unconfined # want "seccompProfile_baseline"
        seLinuxOptions:
          type: spc_t # want "seLinuxOptions"
        sysctls:
          - name: kernel.msgmax # want "sysctls"
        windowsOptions:
          hostProcess: true # want "windowsHostProcess"
      volumes:
        - name: root
          hostPath: {path: /} # want "hostPathVolumes"
      containers:
        - name: agent
          ports:
            - hostPort: 9100 # want "hostPorts"
          livenessProbe:
            tcpSocket:
              host: 192.0.2.1 # want "hostProbesAndHostLifecycle"
          securityContext:
            privileged: true # want "is privileged"
            procMount: Unmasked # want "procMount"
            capabilities:
              add:
                - SYS_ADMIN # want "capabilities_baseline"
