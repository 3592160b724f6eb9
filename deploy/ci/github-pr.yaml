# The gate of a GitOps repository. Copy it to .github/workflows/remit.yaml, with
# github-review.yaml beside it, and require the status "remit" from your App. Set:
#
#   environment "remit", open to the default branch alone:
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

# The last run to start is the last to post.
concurrency:
  group: remit-${{ github.event.pull_request.head.sha || github.event.workflow_run.head_sha || github.sha }}

jobs:
  gate:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    environment: remit
    steps:
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      - uses: actions/cache@v4
        id: remit
        with:
          path: ~/go/bin/remit
          key: remit-${{ runner.os }}-${{ runner.arch }}-${{ vars.REMIT_VERSION }}
      - if: steps.remit.outputs.cache-hit != 'true'
        run: go install "github.com/remit/remit/cmd/remit@${VERSION:?}"
        env:
          CGO_ENABLED: "0"
          VERSION: ${{ vars.REMIT_VERSION }}
      - uses: actions/create-github-app-token@v2
        id: app
        with:
          app-id: ${{ vars.APP_ID }}
          private-key: ${{ secrets.APP_KEY }}
      # The event does not name a pull request that comes from a fork.
      - if: github.event_name == 'workflow_run' && !github.event.workflow_run.pull_requests[0]
        run: |
          number=$(gh pr list --repo "$GITHUB_REPOSITORY" --search "$HEAD" --json number,headRefOid \
            --jq 'map(select(.headRefOid == env.HEAD))[0].number')
          echo "REMIT_NUMBER=$number" >>"$GITHUB_ENV"
        env:
          GH_TOKEN: ${{ steps.app.outputs.token }}
          HEAD: ${{ github.event.workflow_run.head_sha }}
      - run: |
          printenv SIGNING_PUB >"$RUNNER_TEMP/signing.pub"
          remit pr --trust "$RUNNER_TEMP/signing.pub" --post --format github
        env:
          REMIT_COMMIT: ${{ github.event_name == 'push' && github.sha || '' }}
          REMIT_FORGE_TOKEN: ${{ steps.app.outputs.token }}
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
          SIGNING_PUB: ${{ vars.SIGNING_PUB }}
