# The pipeline of a policy repository: lint and test every change, then sign and
# publish main. Copy it to .github/workflows/policy.yaml, and set:
#
#   repository variable   REMIT_VERSION   the tag or commit of Remit to install
#   environment "policy", open to main alone, so that no other branch can sign:
#     variable            REMIT_SERVER    https://remit.example.com
#     secret              SIGNING_KEY     the text of signing.key
#     secret              REMIT_TOKEN     from: remit token create pipeline --role publisher
name: policy

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

# Releases are ordered by when they were signed, so main's runs must not overtake each other.
concurrency:
  group: policy-${{ github.ref }}

env:
  CGO_ENABLED: "0"
  REMIT_VERSION: ${{ vars.REMIT_VERSION }}

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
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
        run: go install "github.com/remit/remit/cmd/remit@${REMIT_VERSION:?}"
      - run: remit lint . --format github
      - run: remit test .

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: policy
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-go@v5
        with:
          go-version: "1.26"
          cache: false
      # No cache here: the binary that sees the key is built from source.
      - run: go install "github.com/remit/remit/cmd/remit@${REMIT_VERSION:?}"
      - run: remit build . --key <(printenv SIGNING_KEY) --out "$RUNNER_TEMP/release"
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      - run: remit publish "$RUNNER_TEMP/release"
        env:
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
