# The gate of a GitOps repository. Copy it to .github/workflows/remit.yaml, with
# github-review.yaml beside it, and require the status "remit" from your App
# ("remit/BRANCH" on any branch but the default one). Set:
#
#   environment "remit", open to the default branch alone
#   (a merge queue also needs gh-readonly-queue/**/*; read docs/forges.md first):
#     variables   REMIT_VERSION   the tag or commit of Remit to install
#                 REMIT_SERVER    https://remit.example.com
#                 SIGNING_PUB     the text of signing.pub
#                 APP_ID          a GitHub App; docs/forges.md lists its permissions
#     secrets     APP_KEY         the App's private key
#                 REMIT_TOKEN     from: remit token create ci --role reader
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
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: actions/cache/restore@v4
        id: remit
        with:
          path: ~/go/bin/remit
          key: remit-${{ runner.os }}-${{ runner.arch }}-${{ vars.REMIT_VERSION }}
      - if: steps.remit.outputs.cache-hit != 'true'
        run: go install "github.com/remit/remit/cmd/remit@${VERSION:?}"
        env:
          CGO_ENABLED: "0"
          VERSION: ${{ vars.REMIT_VERSION }}
      # pull_request_target and workflow_run may read the cache, but not save one.
      - if: steps.remit.outputs.cache-hit != 'true' && github.event_name == 'push'
        uses: actions/cache/save@v4
        with:
          path: ~/go/bin/remit
          key: ${{ steps.remit.outputs.cache-primary-key }}
      # The token lasts an hour, so it is made after the build.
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
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
          SIGNING_PUB: ${{ vars.SIGNING_PUB }}
