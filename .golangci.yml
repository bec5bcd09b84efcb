version: "2"

run:
  build-tags: [browser, memory, upgrade]

linters:
  default: none
  # govet is absent because `make verify` runs go vet itself.
  enable:
    - bidichk
    - copyloopvar
    - durationcheck
    - errcheck
    - errorlint
    - gocheckcompilerdirectives
    - ineffassign
    - makezero
    - nilnesserr
    - nolintlint
    - reassign
    - revive
    - staticcheck
    - unconvert
    - unused
  settings:
    errorlint:
      # %v is how an error's text is kept while its kind is deliberately dropped.
      errorf: false
    nolintlint:
      require-explanation: true
      require-specific: true
    revive:
      rules:
        - name: context-keys-type
        - name: error-naming
        - name: exported
          arguments: [disable-checks-on-methods, disable-stuttering-check]
        - name: package-comments
        - name: receiver-naming
        - name: time-equal
    staticcheck:
      # The QF checks are matters of taste, and revive sees to comments.
      checks: [all, -QF*, -ST1000, -ST1020, -ST1021, -ST1022]
  exclusions:
    generated: strict
    presets: [std-error-handling]

formatters:
  enable: [gofmt, goimports]
  exclusions:
    generated: strict

issues:
  max-issues-per-linter: 0
  max-same-issues: 0
