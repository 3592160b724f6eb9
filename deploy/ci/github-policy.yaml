# The pipeline of a policy repository: lint and test every change, then sign and
# publish main. Copy it to .github/workflows/policy.yaml, and set:
#
#   repository variable   REMIT_IMAGE     an image built from deploy/Dockerfile, by digest, since it sees the key
#   environment "policy", open to main alone, so that no other branch can sign:
#     variable            REMIT_SERVER    https://remit.example.com
#     secret              SIGNING_KEY     the text of signing.key
#
# For a private image, add the variable REGISTRY_USER and the secret REGISTRY_PASSWORD.
# The job signs in with GitHub's OIDC token, for which docs/sign-in.md gives the server's row. Or else
# add the secret REMIT_TOKEN to the environment, from: remit token create pipeline --role publisher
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

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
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
      - run: remit lint . --format github
      - run: remit test .

  publish:
    if: github.event_name == 'push'
    needs: test
    runs-on: ubuntu-latest
    timeout-minutes: 20
    environment: policy
    permissions:
      contents: read
      id-token: write
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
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
      - run: remit build . --key <(printenv SIGNING_KEY) --out "$RUNNER_TEMP/release"
        env:
          SIGNING_KEY: ${{ secrets.SIGNING_KEY }}
      - run: remit publish "$RUNNER_TEMP/release"
        env:
          REMIT_OIDC: "true"
          REMIT_SERVER: ${{ vars.REMIT_SERVER }}
          REMIT_TOKEN: ${{ secrets.REMIT_TOKEN }}
