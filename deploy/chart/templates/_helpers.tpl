{{- define "remit.image" -}}
{{- with .Values.image -}}
{{ .repository }}{{ with .tag }}:{{ . }}{{ end }}{{ with .digest }}@{{ . }}{{ end }}
{{- end -}}
{{- end -}}

{{- define "remit.serviceURL" -}}
http://remit-server.{{ .Release.Namespace }}.svc
{{- end -}}

{{- define "remit.agent.server" -}}
{{ .Values.agent.server | default (include "remit.serviceURL" .) }}
{{- end -}}

{{/* The server that an agent reports to when its bundles come from a registry, or nothing. */}}
{{- define "remit.agent.reportTo" -}}
{{- if hasPrefix "oci://" .Values.agent.server -}}
{{ get (.Values.agent.settings | default dict) "REMIT_REPORT_TO" | default (ternary (include "remit.serviceURL" .) "" .Values.server.enabled) }}
{{- end -}}
{{- end -}}

{{- define "remit.agent.audience" -}}
{{ .Values.agent.audience | default (include "remit.agent.reportTo" .) | default (include "remit.agent.server" .) }}
{{- end -}}

{{/* The agent's variables, as YAML. An empty variable would mean the default, so a lone comma excludes no namespace. */}}
{{- define "remit.agent.settings" -}}
{{- $agent := .Values.agent -}}
{{- $settings := dict
  "REMIT_SERVER" (include "remit.agent.server" .)
  "REMIT_CLUSTER" $agent.cluster
  "REMIT_NAMESPACE" .Release.Namespace
  "REMIT_FAILURE_POLICY" $agent.failurePolicy
  "REMIT_EXCLUDE_NAMESPACE" (join "," $agent.excludeNamespaces | default ",") -}}
{{- with include "remit.agent.reportTo" . }}{{ $_ := set $settings "REMIT_REPORT_TO" . }}{{ end -}}
{{- if $agent.observe }}{{ $_ := set $settings "REMIT_OBSERVE" "true" }}{{ end -}}
{{- range $name, $value := $agent.settings }}{{ $_ := set $settings $name (toString $value) }}{{ end -}}
{{ toYaml $settings }}
{{- end -}}

{{/* The routing file, or nothing. */}}
{{- define "remit.server.routing" -}}
{{- $routing := deepCopy (.Values.server.routing | default dict) -}}
{{- if $routing -}}
{{- with $routing.url | default .Values.server.url }}{{ $_ := set $routing "url" . }}{{ end -}}
{{ toYaml $routing }}
{{- end -}}
{{- end -}}

{{/* The sign-in file, or nothing. An agent of this release gets the last row, so that a row of the user's comes first. */}}
{{- define "remit.server.signIn" -}}
{{- $signIn := deepCopy (.Values.server.signIn | default dict) -}}
{{- $rows := $signIn.workloads | default list -}}
{{- $agent := .Values.agent -}}
{{- $needsRow := and $agent.enabled (not $agent.tokenSecret) -}}
{{- range $rows }}{{ if eq (toString .name) $agent.cluster }}{{ $needsRow = false }}{{ end }}{{ end -}}
{{- if $needsRow -}}
{{- $account := printf "system:serviceaccount:%s:remit-agent" .Release.Namespace -}}
{{- $row := dict "name" $agent.cluster "inCluster" true "audience" (include "remit.agent.audience" .) "claims" (dict "sub" $account) "role" "agent" -}}
{{- $_ := set $signIn "workloads" (append $rows $row) -}}
{{- end -}}
{{- if $signIn -}}
{{- with $signIn.url | default .Values.server.url }}{{ $_ := set $signIn "url" . }}{{ end -}}
{{ toYaml $signIn }}
{{- end -}}
{{- end -}}

{{/* Whether the server asks its own cluster for the keys that verify tokens: true or false. */}}
{{- define "remit.server.callsKubernetes" -}}
{{- $calls := false -}}
{{- range (include "remit.server.signIn" . | fromYaml).workloads }}{{ if .inCluster }}{{ $calls = true }}{{ end }}{{ end -}}
{{ $calls }}
{{- end -}}

{{/* The server's variables, as YAML. */}}
{{- define "remit.server.settings" -}}
{{- $server := .Values.server -}}
{{- $settings := dict -}}
{{- if eq $server.signedBy "server" -}}
{{- $_ := set $settings "REMIT_POLICY" $server.policy.url -}}
{{- $_ := set $settings "REMIT_KEY" "/etc/remit/key/signing.key" -}}
{{- with $server.policy.ref }}{{ $_ := set $settings "REMIT_REF" . }}{{ end -}}
{{- with $server.policy.subdir }}{{ $_ := set $settings "REMIT_SUBDIR" . }}{{ end -}}
{{- end -}}
{{- with $server.database }}{{ $_ := set $settings "REMIT_DATABASE" . }}{{ end -}}
{{- if .Values.trust }}{{ $_ := set $settings "REMIT_TRUST" "/etc/remit/config/signing.pub" }}{{ end -}}
{{- if $server.routing }}{{ $_ := set $settings "REMIT_ROUTING" "/etc/remit/config/routing.yaml" }}{{ end -}}
{{- if include "remit.server.signIn" . }}{{ $_ := set $settings "REMIT_SIGN_IN" "/etc/remit/config/sign-in.yaml" }}{{ end -}}
{{- range $name, $value := $server.settings }}{{ $_ := set $settings $name (toString $value) }}{{ end -}}
{{ toYaml $settings }}
{{- end -}}

{{/* The fields of a Pod's spec that say where it runs. The argument is .Values.server or .Values.agent. */}}
{{- define "remit.placement" -}}
{{- range $field, $value := pick . "nodeSelector" "tolerations" "affinity" -}}
{{- if $value }}
{{ dict $field $value | toYaml }}
{{- end -}}
{{- end -}}
{{- end -}}
