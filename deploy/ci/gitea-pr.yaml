# The gate of a GitOps repository on Gitea or Forgejo. Copy it to
# .gitea/workflows/remit.yaml, protect .gitea/**, and require the status "remit"
# ("remit/BRANCH" on any branch but the default one). Set:
#
#   variables   REMIT_IMAGE         an image built from deploy/Dockerfile
#               REMIT_SERVER        https://remit.example.com
#               SIGNING_PUB         the text of signing.pub
#   secrets     REMIT_FORGE_TOKEN   docs/forges.md lists its scopes
#               REMIT_TOKEN         from: remit token create ci --role reader
#
# A review would run the pull request's own copy of this file. So a comment that
# holds /remit runs the check again instead, from the default branch.
name: remit

on:
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  issue_comment:
    types: [created]
  push:
    branches: [main]

jobs:
  gate:
    if: github.event_name != 'issue_comment' || github.event.issue.pull_request && startsWith(github.event.comment.body, '/remit')
    runs-on: ubuntu-latest
    container:
      image: ${{ vars.REMIT_IMAGE }}
    steps:
      - shell: sh
        run: |
          printenv SIGNING_PUB >/tmp/signing.pub
          remit pr --trust /tmp/signing.pub --dir /tmp --strict --post
        env:
          REMIT_COMMIT: ${{ github.event_name == 'push' && github.sha || '' }}
          REMIT_FORGE_TOKEN: ${{ secrets.REMIT_FORGE_TOKEN }}
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
          SIGNING_PUB: ${{ vars.SIGNING_PUB }}
