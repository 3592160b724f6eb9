{{- /*
The schema checks each value's form. This checks how they fit together, and reports every problem at once.
It also looks for secrets, because a schema's error would quote them.
*/ -}}
{{- $problems := list -}}
{{- $server := .Values.server -}}
{{- $agent := .Values.agent -}}
{{- $holdsCredentials := "(?i)^(https?|oci)://[^/]*@|://[^/:@]*:[^@]*@|[?&][a-z_]*(password|token)=" -}}

{{- if not (or $server.enabled $agent.enabled) -}}
{{- $problems = append $problems "server.enabled and agent.enabled are both false, so there is nothing to install" -}}
{{- end -}}
{{- if not (and .Values.image.repository (or .Values.image.tag .Values.image.digest)) -}}
{{- $problems = append $problems "set image.repository, and image.tag or image.digest: no image is published, so build one from deploy/Dockerfile" -}}
{{- end -}}
{{- $needsTrust := or $agent.enabled (and $server.enabled (eq $server.signedBy "pipeline")) -}}
{{- if contains "PRIVATE KEY" .Values.trust -}}
{{- $problems = append $problems "trust holds a private key: give it signing.pub, and put signing.key into a Secret" -}}
{{- else if and (or $needsTrust .Values.trust) (not (contains "-----BEGIN PUBLIC KEY-----" .Values.trust)) -}}
{{- $problems = append $problems "set trust to the text of signing.pub, as with --set-file trust=keys/signing.pub" -}}
{{- end -}}

{{- if $server.enabled -}}
{{- if and (eq $server.signedBy "server") (not $server.policy.url) -}}
{{- $problems = append $problems "set server.policy.url to the policy's git repository, or server.signedBy to pipeline" -}}
{{- end -}}
{{- if and (eq $server.signedBy "pipeline") $server.policy.url -}}
{{- $problems = append $problems "server.policy.url is set, but with server.signedBy: pipeline the server follows no policy: remove one of them" -}}
{{- end -}}
{{- if regexMatch $holdsCredentials $server.policy.url -}}
{{- $problems = append $problems (printf "server.policy.url holds credentials: put the token into the Secret %s, as REMIT_GIT_TOKEN" $server.secret) -}}
{{- end -}}
{{- if regexMatch $holdsCredentials $server.database -}}
{{- $problems = append $problems (printf "server.database holds a password: put it into the Secret %s, as REMIT_DATABASE_PASSWORD" $server.secret) -}}
{{- end -}}
{{- if and (gt (int $server.replicas) 1) (not $server.database) -}}
{{- $problems = append $problems "server.replicas is above 1, and SQLite has one writer: set server.database to a PostgreSQL URL" -}}
{{- end -}}
{{- if and $server.ingress.enabled (not $server.url) -}}
{{- $problems = append $problems "set server.url, which gives the Ingress its host" -}}
{{- end -}}
{{- end -}}

{{- if $agent.enabled -}}
{{- if not $agent.cluster -}}
{{- $problems = append $problems "set agent.cluster to this cluster's name in remit.yaml" -}}
{{- end -}}
{{- if regexMatch $holdsCredentials $agent.server -}}
{{- $problems = append $problems "agent.server holds credentials: use agent.tokenSecret, or for a registry name a file from agent.extraVolumes in REMIT_CREDENTIALS_FILE" -}}
{{- end -}}
{{- if not (or $server.enabled $agent.server) -}}
{{- $problems = append $problems "set agent.server to the server's URL, since this release has no server" -}}
{{- end -}}
{{- end -}}

{{- range $part := list "server" "agent" -}}
{{- range $name, $value := (get $.Values $part).settings -}}
{{- $isSecret := or (regexMatch "_(TOKEN|PASSWORD|SECRET|CREDENTIALS)$" $name) (regexMatch $holdsCredentials (toString $value)) (contains "PRIVATE KEY" (toString $value)) -}}
{{- if $isSecret -}}
{{- $problems = append $problems (printf "%s.settings.%s would put a secret into a ConfigMap: use server.secret or agent.tokenSecret, or name a file from %[1]s.extraVolumes" $part $name) -}}
{{- end -}}
{{- end -}}
{{- end -}}

{{- if $problems -}}
{{- fail (printf "\n- %s" (join "\n- " $problems)) -}}
{{- end -}}
