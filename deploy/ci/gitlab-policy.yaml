# The pipeline of a policy repository: lint and test every change, then sign and
# publish the default branch. Copy it to .gitlab-ci.yml, and set these CI/CD variables:
#
#   REMIT_IMAGE     an image built from deploy/Dockerfile, by digest, since it sees the key
#   REMIT_SERVER    https://remit.example.com
#   REMIT_KEY       the text of signing.key; type File, protected, and scoped to the environment "policy"
#
# The job signs in with GitLab's OIDC token, for which docs/sign-in.md gives the server's row. Or else
# set REMIT_TOKEN, masked and scoped as the key is, from: remit token create pipeline --role publisher
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

stages: [test, publish]

default:
  image:
    name: $REMIT_IMAGE
    entrypoint: [""]

test:
  stage: test
  script:
    - remit lint .
    - remit test . --format junit > junit.xml
  artifacts:
    when: always
    reports:
      junit: junit.xml

publish:
  stage: publish
  environment: policy
  resource_group: policy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  id_tokens:
    OIDC_TOKEN: {aud: $REMIT_SERVER}
  script:
    # Another user owns the checkout, and without this git would not name the commit for the release.
    - git config --global --add safe.directory "$CI_PROJECT_DIR"
    - remit build . --out release
    - REMIT_TOKEN=${REMIT_TOKEN:-$OIDC_TOKEN} remit publish release
