version: "2"

run:
  build-tags: [e2e, pin]
  tests: true
  timeout: 20m

linters:
  default: none
  enable:
    - bodyclose
    - copyloopvar
    - durationcheck
    - errcheck
    - errorlint
    - govet
    - ineffassign
    - nolintlint
    - rowserrcheck
    - staticcheck
    - unconvert
    - unused
  settings:
    nolintlint:
      require-explanation: true
      require-specific: true
    staticcheck:
      # The default set, with package comments required. QF1008 would shorten
      # finding.Position.String() to the misleading finding.String().
      checks: [all, -ST1003, -ST1016, -ST1020, -ST1021, -ST1022, -QF1008]
  exclusions:
    presets:
      # Close, Flush, os.Remove and the print functions.
      - std-error-handling
    rules:
      # Repositories still use the fields that kustomize has deprecated, and reconcilers still apply them.
      - path: internal/render/kustomize/
        text: "SA1019: k\\."

formatters:
  enable: [gofmt]

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
