# Copy it to .github/workflows/remit-review.yaml. A review runs the pull request's
# own copy of a workflow, so this one only wakes the gate on the default branch.
name: remit-review

on:
  # In a public repository GitHub blocks pull_request_target, unless an Actions policy allows it.
  pull_request:
    types: [opened, synchronize, reopened, edited]
  pull_request_review:
    types: [submitted, dismissed]

permissions: {}

jobs:
  wake:
    if: github.event_name == 'pull_request_review' || !github.event.repository.private
    runs-on: ubuntu-latest
    timeout-minutes: 5
    steps:
      - run: "true"
