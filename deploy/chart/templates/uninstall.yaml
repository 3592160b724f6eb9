{{- if .Values.agent.enabled }}
# The agent registers its own webhook, which would go on refusing writes after `helm uninstall`. Helm deletes an
# object that has a hook's name before it creates the hook, and deletes the hook afterwards, so this removes it.
# By then the agent has lost the right to register it again.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata:
  name: remit
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
{{- end }}
