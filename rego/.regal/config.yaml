# Settings for Regal, the Rego style checker. Remit does not read this file.
rules:
  idiomatic:
    # Remit's layout leaves the leading "remit" out of folder names.
    directory-package-mismatch:
      level: ignore
    # The build adds the entry point.
    no-defined-entrypoint:
      level: ignore
  imports:
    # The evaluator supplies the inventory.
    unresolved-reference:
      level: error
      except-paths:
        - data.inventory
        - data.inventory.*
  # Tests run a rule through a helper function, and list their cases in reading order.
  performance:
    defer-assignment:
      level: error
      ignore:
        files: ["*_test.rego"]
    non-loop-expression:
      level: error
      ignore:
        files: ["*_test.rego"]
    with-outside-test-context:
      level: error
      ignore:
        files: ["*_test.rego"]
  style:
    external-reference:
      level: error
      ignore:
        files: ["*_test.rego"]
