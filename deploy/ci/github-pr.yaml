# The gate of a GitOps repository. Copy it to .github/workflows/remit.yaml, with
# github-review.yaml beside it, and require the status "remit" from your App
# ("remit/BRANCH" on any branch but the default one). Set:
#
#   environment "remit", open to the default branch alone
#   (a merge queue also needs gh-readonly-queue/**/*; read docs/forges.md first):
#     variables   REMIT_IMAGE     an image built from deploy/Dockerfile
#                 REMIT_SERVER    https://remit.example.com
#                 SIGNING_PUB     the text of signing.pub
#                 APP_ID          a GitHub App; docs/forges.md lists its permissions
#     secret      APP_KEY         the App's private key
#
# For a private image, add the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
# The job signs in with GitHub's OIDC token, for which docs/sign-in.md gives the server's row.
# Or else add the secret REMIT_TOKEN, from: remit token create ci --role reader
#
# It never checks out the pull request: remit reads its commits as data.
name: remit

on:
  pull_request_target:
    types: [opened, synchronize, reopened, edited]
  workflow_run:
    workflows: [remit-review]
    types: [completed]
  merge_group:
  push:
    branches: [main]

permissions: {}

jobs:
  gate:
    if: github.event.workflow_run.conclusion != 'skipped'
    # The last run to start is the last to post.
    concurrency:
      group: remit-${{ github.event.pull_request.head.sha || github.event.workflow_run.head_sha || github.sha }}
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: remit
    permissions:
      id-token: write
    steps:
      - name: Take remit from its image
        run: |
          if [ -n "$REGISTRY_PASSWORD" ]; then
            printenv REGISTRY_PASSWORD | docker login "${IMAGE%%/*}" --username "$REGISTRY_USER" --password-stdin
          fi
          container=$(docker create "${IMAGE:?set the variable REMIT_IMAGE}")
          mkdir "$RUNNER_TEMP/bin"
          docker cp "$container:/usr/local/bin/remit" "$RUNNER_TEMP/bin/remit"
          echo "$RUNNER_TEMP/bin" >>"$GITHUB_PATH"
        env:
          IMAGE: ${{ vars.REMIT_IMAGE }}
          REGISTRY_PASSWORD: ${{ secrets.REGISTRY_PASSWORD }}
          REGISTRY_USER: ${{ vars.REGISTRY_USER }}
      - uses: actions/create-github-app-token@v2
        id: app
        with:
          app-id: ${{ vars.APP_ID }}
          private-key: ${{ secrets.APP_KEY }}
          # Without an owner the token covers this repository alone, and cannot read who pushed to a private fork.
          owner: ${{ github.repository_owner }}
      - run: |
          printenv SIGNING_PUB >"$RUNNER_TEMP/signing.pub"
          remit pr --trust "$RUNNER_TEMP/signing.pub" --strict --post --format github
        env:
          REMIT_COMMIT: ${{ github.event_name == 'push' && github.sha || '' }}
          REMIT_FORGE_TOKEN: ${{ steps.app.outputs.token }}
          REMIT_OIDC: "true"
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
          SIGNING_PUB: ${{ vars.SIGNING_PUB }}
