# Copy it to .github/workflows/remit-review.yaml. A review runs the pull request's
# own copy of a workflow, so this one only wakes the gate on the default branch.
name: remit-review

on:
  pull_request_review:
    types: [submitted, dismissed]

permissions: {}

jobs:
  wake:
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: "true"
