# The pipeline of a policy repository: lint and test every change, then sign and
# publish the default branch. Copy it to .gitlab-ci.yml, and set these CI/CD variables:
#
#   REMIT_VERSION   the tag or commit of Remit to install
#   REMIT_SERVER    https://remit.example.com
#   REMIT_KEY       the text of signing.key; type File, protected
#   REMIT_TOKEN     from: remit token create pipeline --role publisher; masked, protected
#
# Scope the last two to the environment "policy", so that only the publish job sees them.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

stages: [test, publish]

variables:
  CGO_ENABLED: "0"

default:
  image: golang:1.26
  before_script:
    - go install "github.com/remit/remit/cmd/remit@${REMIT_VERSION:?}"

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
  script:
    - remit build . --out release
    - remit publish release
