# The gate of a GitOps repository. Keep it in another, locked project, and name it
# under Settings > CI/CD > "CI/CD configuration file". Set these CI/CD variables:
#
#   REMIT_IMAGE         an image built from deploy/Dockerfile
#   REMIT_SERVER        https://remit.example.com
#   REMIT_TRUST         the text of signing.pub; type File
#   REMIT_FORGE_TOKEN   docs/forges.md lists its scopes; masked
#
# The job signs in with GitLab's OIDC token, for which docs/sign-in.md gives the server's row.
# Or else set REMIT_TOKEN, masked, from: remit token create ci --role reader
#
# An approval starts no pipeline, so retry the job after one. The job's own result
# decides the merge: turn on "Pipelines must succeed". A fork's merge request runs
# the fork's own CI file instead of this one, so turn forking off.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      variables:
        REMIT_POST: "true"
    # A status on a protected branch needs the Maintainer role. If the token has it, set REMIT_POST here too.
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        REMIT_COMMIT: $CI_COMMIT_SHA

remit-gate:
  image:
    name: $REMIT_IMAGE
    entrypoint: [""]
  variables:
    GIT_STRATEGY: none
  # The OIDC token lasts as long as this.
  timeout: 30m
  id_tokens:
    OIDC_TOKEN: {aud: $REMIT_SERVER}
  script:
    - REMIT_TOKEN=${REMIT_TOKEN:-$OIDC_TOKEN} remit pr --strict --code-quality code-quality.json
  artifacts:
    when: always
    reports:
      codequality: code-quality.json
