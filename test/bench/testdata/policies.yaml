# Gatekeeper policies in the style of those that clusters run: a template, then its Constraint.
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: registries}
spec:
  crd:
    spec:
      names: {kind: Registries}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package registries

              import data.lib.pods

              violation contains {"msg": msg} if {
                some c in pods.containers
                not strings.any_prefix_match(c.image, input.parameters.allowed)
                msg := sprintf("container %v pulls %v, which is not from %v", [c.name, c.image, input.parameters.allowed])
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Registries
metadata: {name: registries}
spec:
  parameters: {allowed: [registry.example.com/, mirror.example.com/]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: tags}
spec:
  crd:
    spec:
      names: {kind: Tags}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package tags

              import data.lib.pods

              violation contains {"msg": sprintf("container %v uses the tag %v", [c.name, tag(c.image)])} if {
                some c in pods.containers
                tag(c.image) in input.parameters.forbidden
              }

              tag(image) := parts[1] if {
                segments := split(image, "/")
                parts := split(segments[count(segments) - 1], ":")
                count(parts) > 1
              } else := "latest"
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Tags
metadata: {name: tags}
spec:
  parameters: {forbidden: [latest, main]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: memorylimit}
spec:
  crd:
    spec:
      names: {kind: MemoryLimit}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package memorylimit

              import data.lib.pods

              violation contains {"msg": sprintf("container %v has no memory limit", [c.name])} if {
                some c in pods.containers
                not c.resources.limits.memory
              }

              violation contains {"msg": sprintf("container %v may use %v of memory", [c.name, limit])} if {
                some c in pods.containers
                limit := c.resources.limits.memory
                units.parse_bytes(limit) > units.parse_bytes(input.parameters.max)
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: MemoryLimit
metadata: {name: memorylimit}
spec:
  parameters: {max: 1Gi}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: cpuratio}
spec:
  crd:
    spec:
      names: {kind: CpuRatio}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package cpuratio

              import data.lib.pods

              violation contains {"msg": sprintf("container %v may burst to over %v times its CPU request", [c.name, input.parameters.ratio])} if {
                some c in pods.containers
                millis(c.resources.limits.cpu) > input.parameters.ratio * millis(c.resources.requests.cpu)
              }

              millis(cpu) := cpu * 1000 if is_number(cpu)

              millis(cpu) := to_number(trim_suffix(cpu, "m")) if endswith(cpu, "m")

              millis(cpu) := to_number(cpu) * 1000 if regex.match(`^[0-9.]+$`, cpu)
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: CpuRatio
metadata: {name: cpuratio}
spec:
  parameters: {ratio: 4}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: privileged}
spec:
  crd:
    spec:
      names: {kind: Privileged}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package privileged

              import data.lib.pods

              violation contains {"msg": sprintf("container %v is privileged: %v", [c.name, c.securityContext])} if {
                some c in pods.containers
                c.securityContext.privileged
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Privileged
metadata: {name: privileged}
spec:
  parameters: {exemptImages: [registry.example.com/system/*]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: probes}
spec:
  crd:
    spec:
      names: {kind: Probes}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package probes

              import data.lib.pods

              violation contains {"msg": sprintf("container %v has no %v", [c.name, probe])} if {
                some c in pods.containers
                some probe in input.parameters.probes
                count(object.keys(object.get(c, probe, {})) & {"httpGet", "tcpSocket", "exec", "grpc"}) == 0
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Probes
metadata: {name: probes}
spec:
  parameters: {probes: [readinessProbe, livenessProbe]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: capabilities}
spec:
  crd:
    spec:
      names: {kind: Capabilities}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package capabilities

              import data.lib.pods

              violation contains {"msg": sprintf("container %v adds %v", [c.name, extra])} if {
                some c in pods.containers
                extra := {name | some name in c.securityContext.capabilities.add} - {name | some name in input.parameters.allow}
                count(extra) > 0
              }

              violation contains {"msg": sprintf("container %v keeps %v", [c.name, name])} if {
                some c in pods.containers
                dropped := {upper(d) | some d in object.get(c, ["securityContext", "capabilities", "drop"], [])}
                not "ALL" in dropped
                some name in input.parameters.drop
                not name in dropped
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Capabilities
metadata: {name: capabilities}
spec:
  parameters: {drop: [NET_RAW], allow: [NET_BIND_SERVICE]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: users}
spec:
  crd:
    spec:
      names: {kind: Users}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package users

              import data.lib.pods

              violation contains {"msg": sprintf("container %v may run as user %v", [c.name, user(c)])} if {
                some c in pods.containers
                user(c) < input.parameters.min
              }

              user(c) := id if {
                id := c.securityContext.runAsUser
              } else := object.get(input.review.object.spec, ["securityContext", "runAsUser"], 0)
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Users
metadata: {name: users}
spec:
  parameters: {min: 1000}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: volumetypes}
spec:
  crd:
    spec:
      names: {kind: VolumeTypes}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package volumetypes

              violation contains {"msg": sprintf("Pod %v has a volume of type %v", [input.review.object.metadata.name, type])} if {
                some volume in input.review.object.spec.volumes
                some type, _ in volume
                type != "name"
                not type in input.parameters.allowed
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: VolumeTypes
metadata: {name: volumetypes}
spec:
  parameters: {allowed: [configMap, emptyDir, projected, secret]}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: hostaccess}
spec:
  crd:
    spec:
      names: {kind: HostAccess}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package hostaccess

              import data.lib.pods

              violation contains {"msg": sprintf("Pod %v sets %v", [input.review.object.metadata.name, field])} if {
                some field in ["hostNetwork", "hostPID", "hostIPC"]
                input.review.object.spec[field]
              }

              violation contains {"msg": sprintf("container %v takes the node's port %v", [c.name, port.hostPort])} if {
                some c in pods.containers
                some port in c.ports
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: HostAccess
metadata: {name: hostaccess}
spec:
  parameters: {}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: labels}
spec:
  crd:
    spec:
      names: {kind: Labels}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package labels

              violation contains {"msg": sprintf("the label %v must match %v", [key, pattern])} if {
                some key, pattern in input.parameters.labels
                not good(key, pattern)
              }

              good(key, pattern) if regex.match(pattern, input.review.object.metadata.labels[key])
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: Labels
metadata: {name: labels}
spec:
  parameters: {labels: {app: '^[a-z][a-z0-9-]*$', team: '^[a-z]+$'}}
---
apiVersion: templates.gatekeeper.sh/v1
kind: ConstraintTemplate
metadata: {name: readonlyroot}
spec:
  crd:
    spec:
      names: {kind: ReadOnlyRoot}
      validation:
        openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}
  targets:
    - target: admission.k8s.gatekeeper.sh
      code:
        - engine: Rego
          source:
            version: v1
            rego: |
              package readonlyroot

              import data.lib.pods

              violation contains {"msg": sprintf("container %v can write to its root file system", [c.name])} if {
                some c in pods.containers
                not c.securityContext.readOnlyRootFilesystem == true
              }
---
apiVersion: constraints.gatekeeper.sh/v1beta1
kind: ReadOnlyRoot
metadata: {name: readonlyroot}
spec:
  parameters: {}
